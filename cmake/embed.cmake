# Writes OUTPUT: the templates as C strings, and a digest of all that decides a kernel's code.
file(GLOB_RECURSE templates RELATIVE ${ROOT}/templates ${ROOT}/templates/*)
set(arrays "")
set(rows "")
foreach(name IN LISTS templates)
  file(READ ${ROOT}/templates/${name} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(MAKE_C_IDENTIFIER ${name} symbol)
  string(APPEND arrays "static const unsigned char ${symbol}[] = {${bytes}0};\n")
  string(APPEND rows "    {\"${name}\", (const char *)${symbol}},\n")
endforeach()

set(digests "")
string(REPLACE "|" ";" DIGESTED "${DIGESTED}")
foreach(name IN LISTS DIGESTED)
  file(SHA256 ${name} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest "${digests}")
string(SUBSTRING ${digest} 0 32 digest)

file(WRITE ${OUTPUT} "#include \"compile/program.h\"\n#include \"compile/templates.h\"\n${arrays}"
     "const kst_template kst_templates[] = {\n${rows}    {0, 0}};\n"
     "const char kst_build_digest[] = \"${digest}\";\n")
