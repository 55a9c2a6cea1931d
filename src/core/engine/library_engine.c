#include "core/engine/library_engine.h"

static _Alignas(64) struct engine engine;

struct engine *const library_engine = &engine;
struct progress *const library_progress = &engine.progress;
