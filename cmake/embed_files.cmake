# Script mode: writes OUTPUT, a list of {path, text, digest} initialisers for the files of FILES,
# which are relative to ROOT. C++ sources get a digest but no text.
set(entries "")
foreach(path IN LISTS FILES)
  set(text "")
  if(NOT path MATCHES "\\.(cpp|hpp)$")
    file(READ "${ROOT}/${path}" text)
  endif()
  file(SHA256 "${ROOT}/${path}" digest)
  string(APPEND entries "{\"${path}\", R\"embedded(${text})embedded\", \"${digest}\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${entries}")
