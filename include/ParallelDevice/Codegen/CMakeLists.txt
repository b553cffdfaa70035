pdev_tablegen(Passes.td
  Passes.h.inc -gen-pass-decls
  passes.md -gen-pass-doc
  FLAGS -name=Codegen)
pdev_tablegen(ExecOps.td
  ExecDialect.h.inc -gen-dialect-decls
  ExecDialect.cpp.inc -gen-dialect-defs
  ExecOps.h.inc -gen-op-decls
  ExecOps.cpp.inc -gen-op-defs
  FLAGS -dialect=pdev_exec)
