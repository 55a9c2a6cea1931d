/* The whole of each library that has one of MPICH's names. It defines nothing, and only depends on the
 * translation. So preloading it puts the translation behind the program's own libraries in the loader's
 * search, and a profiling library among those still gets the calls. */
typedef int no_symbols;
