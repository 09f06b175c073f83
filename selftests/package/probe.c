// SPDX-License-Identifier: GPL-2.0
/*
 * probe socket | probe bind ADDRESS | probe rdma | probe tcp
 *
 * Makes a call that might load a module, and prints "done" or the errno's name. It is built against
 * the installed library, and so tests that too.
 */
#include <err.h>
#include <errno.h>
#include <rds.h>
#include <stdio.h>
#include <string.h>

static int call(int fd, int argc, char **argv)
{
	union rds_address local;

	if (argc == 2 && !strcmp(argv[1], "socket"))
		return 0;
	if (argc == 2 && !strcmp(argv[1], "rdma"))
		return rds_set_transport(fd, RDS_VIA_RDMA);
	if (argc == 2 && !strcmp(argv[1], "tcp"))
		return rds_set_transport(fd, RDS_VIA_TCP);
	if (argc != 3 || strcmp(argv[1], "bind") || rds_resolve(argv[2], 0, AF_INET, &local))
		errx(2, "usage: probe socket|rdma|tcp, or probe bind ADDRESS");
	return rds_bind(fd, &local);
}

int main(int argc, char **argv)
{
	int fd = rds_socket(0);

	puts(fd < 0 || call(fd, argc, argv) ? strerrorname_np(errno) : "done");
	return 0;
}
