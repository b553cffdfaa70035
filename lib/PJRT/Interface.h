//===- Interface.h - The part of PJRT's C interface that we use -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Written out, so that building needs no XLA. A structure may end before its
// published one does. The names are PJRT's without their prefix, and each
// opaque type is our own. A test compares all this with the published header.
//
//===----------------------------------------------------------------------===//

#ifndef PARALLELDEVICE_LIB_PJRT_INTERFACE_H
#define PARALLELDEVICE_LIB_PJRT_INTERFACE_H

#include <cstddef>
#include <cstdint>
#include <string>

namespace pd::pjrt {
struct Buffer;
struct Client;
struct Device;
struct Memory;
struct Event;
struct Failure;
struct ProgramRef;
} // namespace pd::pjrt

// NOLINTBEGIN(readability-identifier-naming)
namespace pd::pjrt::abi {

inline constexpr int API_MAJOR = 0, API_MINOR = 115;
inline constexpr int Extension_Type_Layouts = 4, Extension_Type_Shardings = 19;
inline constexpr int NamedValue_kString = 0, NamedValue_kInt64List = 2,
                     NamedValue_kFloat = 3;
inline constexpr int Buffer_MemoryLayout_Type_Tiled = 0;
inline constexpr int Error_Code_CANCELLED = 1, Error_Code_INVALID_ARGUMENT = 3,
                     Error_Code_DEADLINE_EXCEEDED = 4, Error_Code_NOT_FOUND = 5,
                     Error_Code_RESOURCE_EXHAUSTED = 8,
                     Error_Code_UNIMPLEMENTED = 12, Error_Code_INTERNAL = 13;
inline constexpr int Buffer_Type_PRED = 1, Buffer_Type_S8 = 2,
                     Buffer_Type_S16 = 3, Buffer_Type_S32 = 4,
                     Buffer_Type_S64 = 5, Buffer_Type_U8 = 6,
                     Buffer_Type_U16 = 7, Buffer_Type_U32 = 8,
                     Buffer_Type_U64 = 9, Buffer_Type_F16 = 10,
                     Buffer_Type_F32 = 11, Buffer_Type_F64 = 12,
                     Buffer_Type_BF16 = 13, Buffer_Type_C64 = 14,
                     Buffer_Type_C128 = 15, Buffer_Type_F8E5M2 = 16,
                     Buffer_Type_F8E4M3FN = 17, Buffer_Type_F8E4M3B11FNUZ = 18,
                     Buffer_Type_F8E5M2FNUZ = 19, Buffer_Type_F8E4M3FNUZ = 20,
                     Buffer_Type_S4 = 21, Buffer_Type_U4 = 22,
                     Buffer_Type_TOKEN = 23, Buffer_Type_S2 = 24,
                     Buffer_Type_U2 = 25, Buffer_Type_F8E4M3 = 26,
                     Buffer_Type_F8E3M4 = 27, Buffer_Type_F8E8M0FNU = 28,
                     Buffer_Type_F4E2M1FN = 29;

/// How nearly every structure starts.
struct Sized {
  size_t struct_size;
  const void *extension_start;
};

struct Extension_Base {
  size_t struct_size;
  int type;
  const void *next;
};

struct Api_Version : Sized {
  int major_version;
  int minor_version;
};

/// Each call's `slot` is its place among the functions of its table.
using Function = Failure *(*)(void *);

struct Api : Sized {
  Api_Version pjrt_api_version;
  Function functions[138];
};

struct Layouts_Extension {
  Extension_Base base;
  Function functions[7];
};

struct Shardings_Extension {
  Extension_Base base;
  Function functions[2];
};

struct Error_FunctionTable {
  size_t struct_size;
  size_t instance_size;
  const void *extension_start;
  void (*destroy)(Failure *);
  void (*message)(const Failure *, const char **, size_t *);
  int (*get_code)(const Failure *);
  void (*for_each_payload)(const Failure *, void *, void *);
};

struct Memory_FunctionTable : Sized {
  size_t instance_struct_size;
  void *(*get_user_data)(Memory *, const void *);
  void (*set_user_data)(Memory *, const void *, void *, void (*)(void *));
};

struct NamedValue : Sized {
  const char *name;
  size_t name_size;
  int type;
  union {
    const char *string_value;
    const int64_t *int64_array_value;
    float float_value;
  };
  size_t value_size;
};

struct Program : Sized {
  char *code;
  size_t code_size;
  const char *format;
  size_t format_size;
};

struct Buffer_MemoryLayout_Tiled : Sized {
  const int64_t *minor_to_major;
  size_t minor_to_major_size;
  const int64_t *tile_dims;
  const size_t *tile_dim_sizes;
  size_t num_tiles;
};

struct Buffer_MemoryLayout : Sized {
  Buffer_MemoryLayout_Tiled tiled;
  int type;
};

struct LogicalDeviceIds {
  int replica;
  int partition;
};

struct ExecuteOptions : Sized {
  void *send_callbacks;
  void *recv_callbacks;
  size_t num_send_ops;
  size_t num_recv_ops;
  int launch_id;
  const int64_t *non_donatable_input_indices;
  size_t num_non_donatable_input_indices;
};

using OnReady = void (*)(Failure *, void *);

#define PDEV_CALL(number, name, fields)                                        \
  struct name : Sized {                                                        \
    static constexpr size_t slot = number;                                     \
    static constexpr const char *title = "PJRT_" #name;                        \
    fields                                                                     \
  };

// clang-format off
PDEV_CALL(0, Error_Destroy, Failure* error;)
PDEV_CALL(1, Error_Message, const Failure* error; const char* message; size_t
          message_size;)
PDEV_CALL(2, Error_GetCode, const Failure* error; int code;)
PDEV_CALL(132, Error_ForEachPayload, const Failure* error; void* visitor; void*
          user_arg;)
PDEV_CALL(3, Plugin_Initialize, )
PDEV_CALL(4, Plugin_Attributes, const NamedValue* attributes; size_t
          num_attributes;)
PDEV_CALL(5, Event_Destroy, Event* event;)
PDEV_CALL(6, Event_IsReady, Event* event; bool is_ready;)
PDEV_CALL(7, Event_Error, Event* event;)
PDEV_CALL(8, Event_Await, Event* event;)
PDEV_CALL(9, Event_OnReady, Event* event; OnReady callback; void* user_arg;)
PDEV_CALL(10, Client_Create, const NamedValue* create_options; size_t
          num_options; void* kv_get_callback; void* kv_get_user_arg; void*
          kv_put_callback; void* kv_put_user_arg; Client* client;)
PDEV_CALL(11, Client_Destroy, Client* client;)
PDEV_CALL(12, Client_PlatformName, Client* client; const char* platform_name;
          size_t platform_name_size;)
PDEV_CALL(13, Client_ProcessIndex, Client* client; int process_index;)
PDEV_CALL(14, Client_PlatformVersion, Client* client; const char*
          platform_version; size_t platform_version_size;)
PDEV_CALL(15, Client_Devices, Client* client; Device* const* devices; size_t
          num_devices;)
PDEV_CALL(16, Client_AddressableDevices, Client* client; Device* const*
          addressable_devices; size_t num_addressable_devices;)
PDEV_CALL(17, Client_LookupDevice, Client* client; int id; Device* device;)
PDEV_CALL(18, Client_LookupAddressableDevice, Client* client; int
          local_hardware_id; Device* addressable_device;)
PDEV_CALL(19, Client_AddressableMemories, Client* client; Memory* const*
          addressable_memories; size_t num_addressable_memories;)
PDEV_CALL(20, Client_Compile, Client* client; const Program* program; const
          char* compile_options; size_t compile_options_size; ProgramRef*
          executable;)
PDEV_CALL(21, Client_DefaultDeviceAssignment, Client* client; int num_replicas;
          int num_partitions; size_t default_assignment_size; int*
          default_assignment;)
PDEV_CALL(22, Client_BufferFromHostBuffer, Client* client; const void* data; int
          type; const int64_t* dims; size_t num_dims; const int64_t*
          byte_strides; size_t num_byte_strides; int host_buffer_semantics;
          Device* device; Memory* memory; Buffer_MemoryLayout* device_layout;
          Event* done_with_host_buffer; Buffer* buffer;)
PDEV_CALL(112, Client_CreateUninitializedBuffer, Client* client; const int64_t*
          shape_dims; size_t shape_num_dims; int shape_element_type;
          Buffer_MemoryLayout* shape_layout; Device* device; Memory* memory;
          Buffer* buffer;)
PDEV_CALL(23, DeviceDescription_Id, Device* device_description; int id;)
PDEV_CALL(24, DeviceDescription_ProcessIndex, Device* device_description; int
          process_index;)
PDEV_CALL(25, DeviceDescription_Attributes, Device* device_description; size_t
          num_attributes; const NamedValue* attributes;)
PDEV_CALL(26, DeviceDescription_Kind, Device* device_description; const char*
          device_kind; size_t device_kind_size;)
PDEV_CALL(27, DeviceDescription_DebugString, Device* device_description; const
          char* debug_string; size_t debug_string_size;)
PDEV_CALL(28, DeviceDescription_ToString, Device* device_description; const
          char* to_string; size_t to_string_size;)
PDEV_CALL(29, Device_GetDescription, Device* device; Device*
          device_description;)
PDEV_CALL(30, Device_IsAddressable, Device* device; bool is_addressable;)
PDEV_CALL(31, Device_LocalHardwareId, Device* device; int local_hardware_id;)
PDEV_CALL(32, Device_AddressableMemories, Device* device; Memory* const*
          memories; size_t num_memories;)
PDEV_CALL(33, Device_DefaultMemory, Device* device; Memory* memory;)
PDEV_CALL(128, Device_GetAttributes, Device* device; const NamedValue*
          attributes; size_t num_attributes; void* device_attributes; void
          (*attributes_deleter)(void *);)
PDEV_CALL(35, Memory_Id, Memory* memory; int id;)
PDEV_CALL(36, Memory_Kind, Memory* memory; const char* kind; size_t kind_size;)
PDEV_CALL(97, Memory_Kind_Id, Memory* memory; int kind_id;)
PDEV_CALL(37, Memory_DebugString, Memory* memory; const char* debug_string;
          size_t debug_string_size;)
PDEV_CALL(38, Memory_ToString, Memory* memory; const char* to_string; size_t
          to_string_size;)
PDEV_CALL(39, Memory_AddressableByDevices, Memory* memory; Device* const*
          devices; size_t num_devices;)
PDEV_CALL(40, Executable_Destroy, ProgramRef* executable;)
PDEV_CALL(41, Executable_Name, ProgramRef* executable; const char*
          executable_name; size_t executable_name_size;)
PDEV_CALL(42, Executable_NumReplicas, ProgramRef* executable; size_t
          num_replicas;)
PDEV_CALL(43, Executable_NumPartitions, ProgramRef* executable; size_t
          num_partitions;)
PDEV_CALL(44, Executable_NumOutputs, ProgramRef* executable; size_t
          num_outputs;)
PDEV_CALL(45, Executable_SizeOfGeneratedCodeInBytes, ProgramRef* executable;
          int64_t size_in_bytes;)
PDEV_CALL(46, Executable_GetCostAnalysis, ProgramRef* executable; size_t
          num_properties; const NamedValue* properties;)
PDEV_CALL(47, Executable_OutputMemoryKinds, ProgramRef* executable; size_t
          num_outputs; const char* const* memory_kinds; const size_t*
          memory_kind_sizes;)
PDEV_CALL(48, Executable_OptimizedProgram, ProgramRef* executable; Program*
          program;)
PDEV_CALL(134, Executable_ParameterMemoryKinds, ProgramRef* executable; size_t
          num_parameters; const char* const* memory_kinds; const size_t*
          memory_kind_sizes;)
PDEV_CALL(90, Executable_OutputElementTypes, ProgramRef* executable; int*
          output_types; size_t num_output_types;)
PDEV_CALL(91, Executable_OutputDimensions, ProgramRef* executable; size_t
          num_outputs; const int64_t* dims; const size_t* dim_sizes;)
PDEV_CALL(94, Executable_Fingerprint, ProgramRef* executable; const char*
          executable_fingerprint; size_t executable_fingerprint_size;)
PDEV_CALL(96, Executable_GetCompiledMemoryStats, ProgramRef* executable; int64_t
          generated_code_size_in_bytes; int64_t argument_size_in_bytes; int64_t
          output_size_in_bytes; int64_t alias_size_in_bytes; int64_t
          temp_size_in_bytes; int64_t host_generated_code_size_in_bytes; int64_t
          host_argument_size_in_bytes; int64_t host_output_size_in_bytes;
          int64_t host_alias_size_in_bytes; int64_t host_temp_size_in_bytes;
          int64_t peak_memory_in_bytes; int64_t total_size_in_bytes;)
PDEV_CALL(124, Executable_GetCompileOptions, ProgramRef* executable; const char*
          serialized_bytes; size_t serialized_bytes_size; std::string*
          serialized_compile_options; void
          (*serialized_compile_options_deleter)(std::string *);)
PDEV_CALL(49, Executable_Serialize, const ProgramRef* executable; const char*
          serialized_bytes; size_t serialized_bytes_size; std::string*
          serialized_executable; void
          (*serialized_executable_deleter)(std::string *);)
PDEV_CALL(56, Executable_DeserializeAndLoad, Client* client; const char*
          serialized_executable; size_t serialized_executable_size; ProgramRef*
          loaded_executable; const char* overridden_serialized_compile_options;
          size_t overridden_serialized_compile_options_size;)
PDEV_CALL(50, LoadedExecutable_Destroy, ProgramRef* executable;)
PDEV_CALL(51, LoadedExecutable_GetExecutable, ProgramRef* loaded_executable;
          ProgramRef* executable;)
PDEV_CALL(52, LoadedExecutable_AddressableDevices, ProgramRef* executable;
          Device* const* addressable_devices; size_t num_addressable_devices;)
PDEV_CALL(130, LoadedExecutable_AddressableDeviceLogicalIds, ProgramRef*
          executable; LogicalDeviceIds* addressable_device_logical_ids; size_t
          num_addressable_device_logical_ids;)
PDEV_CALL(117, LoadedExecutable_GetDeviceAssignment, ProgramRef* executable;
          const char* serialized_bytes; size_t serialized_bytes_size;
          std::string* serialized_device_assignment; void
          (*serialized_device_assignment_deleter)(std::string *);)
PDEV_CALL(53, LoadedExecutable_Delete, ProgramRef* executable;)
PDEV_CALL(54, LoadedExecutable_IsDeleted, ProgramRef* executable; bool
          is_deleted;)
PDEV_CALL(55, LoadedExecutable_Execute, ProgramRef* executable; ExecuteOptions*
          options; Buffer* const* const* argument_lists; size_t num_devices;
          size_t num_args; Buffer** const* output_lists; Event**
          device_complete_events; Device* execute_device;)
PDEV_CALL(58, Buffer_Destroy, Buffer* buffer;)
PDEV_CALL(59, Buffer_ElementType, Buffer* buffer; int type;)
PDEV_CALL(60, Buffer_Dimensions, Buffer* buffer; const int64_t* dims; size_t
          num_dims;)
PDEV_CALL(61, Buffer_UnpaddedDimensions, Buffer* buffer; const int64_t*
          unpadded_dims; size_t num_dims;)
PDEV_CALL(62, Buffer_DynamicDimensionIndices, Buffer* buffer; const size_t*
          dynamic_dim_indices; size_t num_dynamic_dims;)
PDEV_CALL(64, Buffer_OnDeviceSizeInBytes, Buffer* buffer; size_t
          on_device_size_in_bytes;)
PDEV_CALL(65, Buffer_Device, Buffer* buffer; Device* device;)
PDEV_CALL(66, Buffer_Memory, Buffer* buffer; Memory* memory;)
PDEV_CALL(67, Buffer_Delete, Buffer* buffer;)
PDEV_CALL(68, Buffer_IsDeleted, Buffer* buffer; bool is_deleted;)
PDEV_CALL(69, Buffer_CopyToDevice, Buffer* buffer; Device* dst_device; Buffer*
          dst_buffer;)
PDEV_CALL(92, Buffer_CopyToMemory, Buffer* buffer; Memory* dst_memory; Buffer*
          dst_buffer;)
PDEV_CALL(70, Buffer_ToHostBuffer, Buffer* src; Buffer_MemoryLayout*
          host_layout; void* dst; size_t dst_size; Event* event;)
PDEV_CALL(71, Buffer_IsOnCpu, Buffer* buffer; bool is_on_cpu;)
PDEV_CALL(72, Buffer_ReadyEvent, Buffer* buffer; Event* event;)
PDEV_CALL(73, Buffer_UnsafePointer, Buffer* buffer; uintptr_t buffer_pointer;)
PDEV_CALL(74, Buffer_IncreaseExternalReferenceCount, Buffer* buffer;)
PDEV_CALL(75, Buffer_DecreaseExternalReferenceCount, Buffer* buffer;)
PDEV_CALL(76, Buffer_OpaqueDeviceMemoryDataPointer, Buffer* buffer; void*
          device_memory_ptr;)
PDEV_CALL(0, Layouts_MemoryLayout_Destroy, std::string* layout;)
PDEV_CALL(1, Layouts_MemoryLayout_Serialize, std::string* layout; const char*
          serialized_bytes; size_t serialized_bytes_size; std::string*
          serialized_layout; void (*serialized_layout_deleter)(std::string *);)
PDEV_CALL(2, Layouts_PJRT_Client_GetDefaultLayout, Client* client; int type;
          const int64_t* dims; size_t num_dims; std::string* layout;)
PDEV_CALL(3, Layouts_PJRT_Buffer_MemoryLayout, Buffer* buffer; std::string*
          layout;)
PDEV_CALL(5, Layouts_PJRT_Executable_GetOutputLayouts, ProgramRef* executable;
          size_t num_outputs; std::string** layouts;)
PDEV_CALL(6, Layouts_PJRT_Executable_GetParameterLayouts, ProgramRef*
          executable; size_t num_parameters; std::string** layouts;)
PDEV_CALL(0, Shardings_PJRT_Executable_ParameterShardings, ProgramRef*
          executable; size_t num_parameters; const char* const* shardings; const
          size_t* sharding_sizes;)
PDEV_CALL(1, Shardings_PJRT_Executable_OutputShardings, ProgramRef* executable;
          size_t num_outputs; const char* const* shardings; const size_t*
          sharding_sizes;)
// clang-format on
#undef PDEV_CALL

} // namespace pd::pjrt::abi
// NOLINTEND(readability-identifier-naming)

#endif // PARALLELDEVICE_LIB_PJRT_INTERFACE_H
