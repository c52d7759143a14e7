#define PROCESS process_float64
#include "process.h"
