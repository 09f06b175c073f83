// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <rds.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util.h"
#include "module.h"

#define MODULE_FOLDER	"/sys/module/rds"

/*
 * Returns a socket, or -1 if the module is not loaded. It looks first, because opening a socket
 * can load the stock module, just when someone has made way for another.
 *
 * @load gets a number that differs each time the module is loaded; without sysfs, always 0.
 */
int module_open(ino_t *load)
{
	struct stat folder;
	int fd;

	if (access(MODULE_FOLDER, F_OK) && !access("/sys/module", F_OK))
		return -1;
	fd = rds_socket(0);
	if (fd < 0 && errno != EAFNOSUPPORT)
		die("cannot open an RDS socket: %m");
	if (load)
		*load = stat(MODULE_FOLDER, &folder) ? 0 : folder.st_ino;
	return fd;
}
