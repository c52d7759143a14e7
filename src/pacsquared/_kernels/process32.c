#define SINGLE
#define PROCESS process_float32
#define POINTS_TO_A_TILE tile_float32
#include "process.h"
