// SPDX-License-Identifier: GPL-2.0
/* Include this before CREATE_TRACE_POINTS, or the tracepoints of trace.h would be defined twice. */
#include "peer/peer.h"

#define CREATE_TRACE_POINTS
#include "channel/state_trace.h"
