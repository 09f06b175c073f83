// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "common/util.h"
#include "explain.h"
#include "options.h"

/*
 * Dies if @error may be due to a limit on pinned memory. For a region that limit is RLIMIT_MEMLOCK
 * alone, since the sysctl's allowance does not cover regions.
 */
void explain_pin_limit(int error, bool for_region)
{
	struct rlimit limit;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if ((error != ENOMEM && error != EPERM) || limit.rlim_cur == RLIM_INFINITY)
		return;
	if (for_region || error == EPERM)
		die("cannot pin memory (%s): the memlock limit is %ju KiB; raise `ulimit -l`",
		    strerror(error), (uintmax_t)limit.rlim_cur / 1024);
	die("cannot pin memory (%s): raise the sysctl net.rds.max_user_pin_kib, or lower -t, -d or -D",
	    strerror(error));
}

/* Dies if @error, from a call that involved RDMA, has a known cure. */
void explain_rdma_error(int error)
{
	explain_pin_limit(error, false);
	if (error == EDQUOT)
		die("cannot pin memory: the zone of TOS %u is at its budget; see `rds-ctl zone show`",
		    options.tos);
	if (error == EOPNOTSUPP)
		die("the rds module of %s has no transfers over %s; stock has them only over RDMA: replace it, use an RDMA device, or run without -D",
		    address_name(&options.local), options.bound_transport ?: "this transport");
	if (error == ENODEV)
		die("no RDMA device has the address %s at the moment: see `rdma link`",
		    address_name(&options.local));
}

const char *status_meaning(int status)
{
	static const struct {
		int status;
		const char *text;
	} meanings[] = {
		{ RDS_RDMA_REMOTE_ERROR,
		  "the peer refused access; check that both sides use the same --transport" },
		{ RDS_RDMA_CANCELED, "it was cancelled" },
		{ RDS_RDMA_DROPPED, "the peer restarted, or a link with the base protocol broke" },
		{ RDS_RDMA_UNSUPPORTED,
		  "UNSUPPORTED, since over TCP both hosts need these modules, not stock, and net.rds.extensions=1; or use --transport rdma"
		},
	};

	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++) {
		if (meanings[i].status == status)
			return meanings[i].text;
	}
	return "the transport reported an error";
}
