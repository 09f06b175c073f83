// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util.h"
#include "archive.h"
#include "control.h"
#include "program.h"

#define TOP "rds-qualify"

static struct {
	const char *name;
	FILE *stream;
	char *text;
	size_t size;
	/* This is the other host's file, or NULL. */
	char *theirs;
} files[ARCHIVE_FILES] = {
	[ARCHIVE_REPORT] = { .name = "report.txt" },
	[ARCHIVE_SETTINGS] = { .name = "settings.txt" },
	[ARCHIVE_BEFORE] = { .name = "counters-before.txt" },
	[ARCHIVE_AFTER] = { .name = "counters-after.txt" },
	[ARCHIVE_KERNEL_LOG] = { .name = "kernel-log.txt" },
};

static const char *archive_path;
static int archive_fd;

void archive_open(const char *path)
{
	archive_path = path;
	/*
	 * The archive holds lines of the kernel's log, which other users may not be allowed to
	 * read.
	 */
	archive_fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (archive_fd < 0)
		die("cannot make %s (%m): name a new file with `archive`", path);
	for (int i = 0; i < ARCHIVE_FILES; i++) {
		files[i].stream = open_memstream(&files[i].text, &files[i].size);
		if (!files[i].stream)
			die("out of memory");
	}
}

FILE *archive_stream(enum archive_file file)
{
	return files[file].stream;
}

static const char *text_of(enum archive_file file)
{
	if (fflush(files[file].stream))
		die("out of memory");
	return files[file].text;
}

void archive_swap(void)
{
	for (int i = ARCHIVE_SETTINGS; i < ARCHIVE_FILES; i++)
		files[i].theirs = control_swap_text(text_of(i));
}

static void write_file(const char *root, const char *folder, const char *name, const char *text)
{
	char path[2 * PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", root, folder);
	mkdir(path, 0755);
	snprintf(path, sizeof(path), "%s/%s/%s", root, folder, name);
	file = fopen(path, "we");
	if (!file || fputs(text, file) < 0 || fclose(file))
		die("cannot write %s: %m", path);
}

static int remove_entry(const char *path, const struct stat *stat, int type, struct FTW *walk)
{
	(void)stat, (void)type, (void)walk;
	return remove(path);
}

void archive_close(void)
{
	char root[PATH_MAX];
	const char * const tar[] = { "tar", "-czf", "-", "-C", root, TOP, NULL };

	snprintf(root, sizeof(root), "%s/" TOP ".XXXXXX", getenv("TMPDIR") ?: "/tmp");
	if (!mkdtemp(root))
		die("cannot make the folder %s: %m", root);
	write_file(root, TOP, files[ARCHIVE_REPORT].name, text_of(ARCHIVE_REPORT));
	for (int i = ARCHIVE_SETTINGS; i < ARCHIVE_FILES; i++) {
		write_file(root, TOP "/local", files[i].name, text_of(i));
		if (files[i].theirs)
			write_file(root, TOP "/peer", files[i].name, files[i].theirs);
	}

	if (program_run(tar, archive_fd, STDERR_FILENO) || close(archive_fd)) {
		unlink(archive_path);
		die("tar and gzip could not write %s: its files are in %s", archive_path, root);
	}
	nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
