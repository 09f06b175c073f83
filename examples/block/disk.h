/* SPDX-License-Identifier: MIT */
/* A file of blocks with versions. A new block has version 0 and holds zeros. Errors are fatal. */
#ifndef BLOCK_DISK_H
#define BLOCK_DISK_H

#include <stdint.h>

int disk_open(const char *path);
uint64_t disk_version(int disk, uint32_t block);
/* Returns the version of what it read. */
uint64_t disk_read(int disk, uint32_t block, void *data);
/* @version must be one more than the block's present version. */
void disk_write(int disk, uint32_t block, uint64_t version, const void *data);

#endif
