pdev_tablegen(Passes.td
  Passes.h.inc -gen-pass-decls
  passes.md -gen-pass-doc
  FLAGS -name=StablehloImport)
