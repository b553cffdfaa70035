pdev_compiler_library(PDTransforms
  Entry/BindInputs.cpp
  Entry/Inline.cpp
  Entry/SelectEntry.cpp
  Entry/Specialize.cpp
  Outlining/DeviceAnalysis.cpp
  Outlining/OutlinePrograms.cpp
  Outlining/RefineResults.cpp
  Placement/AssignDevices.cpp
  Placement/InsertCopies.cpp
  Placement/Place.cpp
  Placement/ResolveDevices.cpp
  Placement/Schedule.cpp
  Replication/MergeReplicates.cpp
  Replication/ReplicateFunction.cpp
  Replication/ReplicateOps.cpp
  Sharding/LowerLayoutChanges.cpp
  Utils/ControlFlow.cpp
  Utils/Devices.cpp
  Utils/Functions.cpp
  LINK PDDialect)
target_include_directories(PDTransforms PRIVATE .)
