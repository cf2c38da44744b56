# Script mode: replaces the run path of the ELF file FILE with RUN_PATH, which must be no longer.
file(RPATH_SET FILE "${FILE}" NEW_RPATH "${RUN_PATH}")
