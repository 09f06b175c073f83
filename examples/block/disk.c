// SPDX-License-Identifier: MIT
/*
 * The file starts with the version of each block. Then each block has two places, which its
 * versions use in turn. So a server that is killed in mid-write leaves the old block whole.
 */
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common.h"
#include "disk.h"

static off_t place(uint32_t block, uint64_t version)
{
	return BLOCKS * sizeof(version) + (2 * block + version % 2) * BLOCK_BYTES;
}

int disk_open(const char *path)
{
	int disk = open(path, O_RDWR | O_CREAT | O_DSYNC, 0600);

	if (disk < 0 || flock(disk, LOCK_EX | LOCK_NB))
		err(1, "%s", path);
	if (lseek(disk, 0, SEEK_END) == 0 && ftruncate(disk, place(BLOCKS, 0)))
		err(1, "%s", path);
	if (lseek(disk, 0, SEEK_END) != place(BLOCKS, 0))
		errx(1, "%s is not a block server's file", path);
	return disk;
}

uint64_t disk_version(int disk, uint32_t block)
{
	uint64_t version;

	if (pread(disk, &version, sizeof(version), block * sizeof(version)) != sizeof(version))
		err(1, "reading the version of block %u", block);
	return version;
}

uint64_t disk_read(int disk, uint32_t block, void *data)
{
	uint64_t version = disk_version(disk, block);

	if (pread(disk, data, BLOCK_BYTES, place(block, version)) != BLOCK_BYTES)
		err(1, "reading block %u", block);
	return version;
}

void disk_write(int disk, uint32_t block, uint64_t version, const void *data)
{
	if (pwrite(disk, data, BLOCK_BYTES, place(block, version)) != BLOCK_BYTES ||
	    pwrite(disk, &version, sizeof(version), block * sizeof(version)) != sizeof(version))
		err(1, "writing block %u", block);
}
