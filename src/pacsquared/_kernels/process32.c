#define SINGLE
#define PROCESS process_float32
#include "process.h"
