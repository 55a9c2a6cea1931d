#include "transport/fabric/library.h"
