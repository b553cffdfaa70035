pdev_tablegen(Ops.td
  Dialect.h.inc -gen-dialect-decls
  Dialect.cpp.inc -gen-dialect-defs
  Ops.h.inc -gen-op-decls
  Ops.cpp.inc -gen-op-defs
  dialect.md -gen-dialect-doc
  FLAGS -dialect=pdev)
pdev_tablegen(Types.td
  Attributes.h.inc -gen-attrdef-decls
  Attributes.cpp.inc -gen-attrdef-defs
  Enums.h.inc -gen-enum-decls
  Enums.cpp.inc -gen-enum-defs
  Types.h.inc -gen-typedef-decls
  Types.cpp.inc -gen-typedef-defs
  FLAGS -attrdefs-dialect=pdev -typedefs-dialect=pdev)
pdev_tablegen(Interfaces.td
  Interfaces.h.inc -gen-op-interface-decls
  Interfaces.cpp.inc -gen-op-interface-defs)
