// SPDX-License-Identifier: GPL-2.0
/* First, so that the tracepoints that it brings in are not made twice. */
#include "peer/peer.h"

#define CREATE_TRACE_POINTS
#include "channel/state_trace.h"
