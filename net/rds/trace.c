// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

#include "addr.h"

#define CREATE_TRACE_POINTS
#include "trace.h"
