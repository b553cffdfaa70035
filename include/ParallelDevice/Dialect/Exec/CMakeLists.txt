pdev_tablegen(ExecOps.td
  ExecDialect.h.inc -gen-dialect-decls
  ExecDialect.cpp.inc -gen-dialect-defs
  ExecOps.h.inc -gen-op-decls
  ExecOps.cpp.inc -gen-op-defs
  FLAGS -dialect=pdev_exec)
pdev_tablegen(FusedOpInterface.td
  FusedOpInterface.h.inc -gen-op-interface-decls
  FusedOpInterface.cpp.inc -gen-op-interface-defs)
