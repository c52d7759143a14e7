#define PROCESS process_float64
#define POINTS_TO_A_TILE tile_float64
#include "process.h"
