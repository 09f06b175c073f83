// SPDX-License-Identifier: GPL-2.0
/* The lines of the kernel's log that are about RDS, adapters, DMA or a fault of the kernel. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/klog.h>

#include "common/inert.h"
#include "inventory.h"
#include "plan.h"

#define SYSLOG_ACTION_READ_ALL		3
#define SYSLOG_ACTION_SIZE_BUFFER	10

static const char * const topics[] = {
	"rds", "rdma", "infiniband", "ib_", "roce", "iommu", "dmar", "amd-vi", "smmu", "swiotlb",
	"software io tlb", "dma-api", "bnxt", "erdma", "hfi1", "hns", "ionic", "irdma", "mlx", "ocrdma",
	"pvrdma", "qed", "rxe",
};

static const char * const faults[] = {
	"*WARNING: *", "*BUG: *", "*kernel BUG at *", "*Oops*", "*general protection fault*",
	"*UBSAN: *", "*DMAR: *fault reason*", "*AMD-Vi: Event logged*", "*smmu*: event 0x*",
	"*Unhandled context fault*", "*swiotlb buffer is full*",
};

static bool is_fault(const char *line)
{
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		if (!fnmatch(faults[i], line, 0))
			return true;
	return false;
}

/* A topic must start a word, or "records" would count as a mention of RDS. */
static bool mentions(const char *line, const char *topic)
{
	for (const char *at = line; *topic && (at = strcasestr(at, topic)); at++)
		if (at == line || !isalpha((unsigned char)at[-1]))
			return true;
	return false;
}

static bool is_relevant(const char *line)
{
	for (size_t i = 0; i < ARRAY_SIZE(topics); i++)
		if (mentions(line, topics[i]))
			return true;
	return plan.local.port && mentions(line, plan.local.port->device);
}

/* Returns the log, to be freed, or NULL with errno set. */
static char *read_log(void)
{
	int size = klogctl(SYSLOG_ACTION_SIZE_BUFFER, NULL, 0);
	/* The lines are longer with their levels and times than they are in the buffer. */
	char *log = size > 0 ? allocate(2, size + 1) : NULL;

	if (log && klogctl(SYSLOG_ACTION_READ_ALL, log, 2 * size) >= 0)
		return log;
	free(log);
	return NULL;
}

void inventory_write_kernel_log(FILE *out)
{
	char *log = read_log(), *rest = log;

	if (!log)
		fprintf(out, "cannot read the kernel's log: %m\n");
	for (char *line; (line = strsep(&rest, "\n"));)
		if (is_fault(line) || is_relevant(line))
			inert_fprintf(out, "%s\n", line);
	free(log);
}

int inventory_count_kernel_faults(void)
{
	char *log = read_log(), *rest = log;
	int count = 0;

	if (!log)
		return -1;
	for (char *line; (line = strsep(&rest, "\n"));)
		count += is_fault(line);
	free(log);
	return count;
}
