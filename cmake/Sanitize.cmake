set(EXEUNT_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")
if(EXEUNT_SANITIZE)
  add_compile_options(-O1 -g1 -fno-omit-frame-pointer -fsanitize=${EXEUNT_SANITIZE} -fno-sanitize-recover=all)
  # ThreadSanitizer ignores fences. Ours order memory that is shared between processes, which it does not see either.
  add_compile_options($<$<COMPILE_LANG_AND_ID:C,GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=${EXEUNT_SANITIZE})
endif()
