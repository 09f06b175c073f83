// SPDX-License-Identifier: MIT
/* Text for statuses, errors and transports. */
#include "internal.h"

static const char * const statuses[] = {
	[RDS_RDMA_SUCCESS] = "Success",
	[RDS_RDMA_REMOTE_ERROR] = "The other side refused the key or the range",
	[RDS_RDMA_CANCELED] = "Cancelled",
	[RDS_RDMA_DROPPED] = "Dropped, with its outcome unknown",
	[RDS_RDMA_OTHER_ERROR] = "The transport failed",
	[RDS_RDMA_UNSUPPORTED] = "The other host cannot run this operation",
	[RDS_RDMA_NO_PORT] = "No socket is bound to that port",
	[RDS_RDMA_TIMED_OUT] = "Cancelled at its deadline",
};

/* This lists only the errors for which strerror() would mislead. */
static const char * const errors[] = {
	[EADDRNOTAVAIL] = "No RDS transport has this local address",
	[EAFNOSUPPORT] = "The rds module is not loaded, or lacks this address family",
	[EALREADY] = "Already transmitted, so it may still arrive",
	[EDQUOT] = "The zone is at its budget of pinned memory",
	[ENOBUFS] = "The destination port is congested",
	[ENODEV] = "The address has no RDMA adapter at the moment",
	[ENOENT] = "No such region, key, subscription or outstanding token",
	[ENOMEM] = "Out of memory, or over this user's limit on pinned memory or on peers",
	[ENOPROTOOPT] = "The loaded RDS modules lack this feature or transport",
	[ENOTCONN] = "The socket is not bound, or there is no destination",
	[ENXIO] = "Unknown host",
	[ERANGE] = "The range is not inside its region or window",
	[EXDEV] = "The sockets are in different zones",
};

static const char * const transports[] = {
	[RDS_VIA_ANY] = "any",
	[RDS_VIA_RDMA] = "rdma",
	[RDS_VIA_TCP] = "tcp",
	[RDS_VIA_LOOPBACK] = "loopback",
};

static const char *look_up(const char * const *table, size_t size, unsigned int number)
{
	return number < size ? table[number] : NULL;
}

const char *rds_strstatus(int status)
{
	return look_up(statuses, ARRAY_SIZE(statuses), status) ?: "Unknown status";
}

const char *rds_strerror(int error)
{
	return look_up(errors, ARRAY_SIZE(errors), error) ?: strerror(error);
}

const char *rds_transport_name(int transport)
{
	return look_up(transports, ARRAY_SIZE(transports), transport);
}
