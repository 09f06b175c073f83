// SPDX-License-Identifier: GPL-2.0
/* Which of the three modules are loaded, and which modprobe would load. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "file.h"

#define SHELL_NOT_FOUND 127

static const char * const modules[] = { "rds", "rds_rdma", "rds_tcp" };

static const char * const origins[] = {
	[ORIGIN_NONE] = "none",
	[ORIGIN_STOCK] = "stock",
	[ORIGIN_OURS] = "ours",
};

/* The kernel's package lists the built-in modules. Not all of them appear in /sys/module. */
static bool is_built_in(const char *module)
{
	char path[PATH_MAX], wanted[64], line[PATH_MAX];
	struct utsname kernel;
	bool found = false;
	FILE *list;

	uname(&kernel);
	snprintf(path, sizeof(path), "/lib/modules/%s/modules.builtin", kernel.release);
	snprintf(wanted, sizeof(wanted), "kernel/net/rds/%s.ko\n", module);
	list = fopen(path, "re");
	if (!list)
		return false;
	while (!found && fgets(line, sizeof(line), list))
		found = !strcmp(line, wanted);
	fclose(list);
	return found;
}

/* Only a module from outside the kernel's tree has the taint O. One that is built in has no taint
 * at all, but only ours has that sysctl.
 */
enum origin module_loaded(const char *module)
{
	char taint[32];

	if (file_read(taint, sizeof(taint), "/sys/module/%s/taint", module))
		return strchr(taint, 'O') ? ORIGIN_OURS : ORIGIN_STOCK;
	if (!is_built_in(module))
		return ORIGIN_NONE;
	return access("/proc/sys/net/rds/extensions", F_OK) ? ORIGIN_STOCK : ORIGIN_OURS;
}

/* Returns whether RDS cannot work because @module is missing. One transport is enough. */
static bool is_missed(const char *module)
{
	if (!strcmp(module, "rds"))
		return !module_loaded(module);
	return !module_loaded("rds_rdma") && !module_loaded("rds_tcp");
}

static void check_loaded(const char *module)
{
	static const char * const details[] = {
		[ORIGIN_NONE] = "not loaded",
		[ORIGIN_STOCK] = "loaded; the distribution's",
		[ORIGIN_OURS] = "loaded",
	};
	enum origin origin = module_loaded(module);
	bool built_in = is_built_in(module);
	struct finding finding = finding_new("module", module, origins[origin], "%s",
					     built_in ? "built into the kernel" : details[origin]);

	if (built_in && origin == ORIGIN_STOCK)
		finding_blame(&finding, LEVEL_WARNING,
			      "no module can replace it: for ours, boot a kernel with CONFIG_RDS=m or without RDS");
	else if (is_missed(module))
		finding_blame(&finding, LEVEL_PROBLEM,
			      "run `modprobe rds_rdma` or `modprobe rds_tcp`, and list it in /etc/modules-load.d");
	else if (origin == ORIGIN_STOCK && !strcmp(module, "rds"))
		finding_blame(&finding, LEVEL_WARNING,
			      "for ours, install them, run `modprobe -r rds_rdma rds_tcp rds`, and load again");
	finding_print(&finding);
}

/* This has the path of each module, or an empty string if there is none. */
struct files {
	char of[ARRAY_SIZE(modules)][REASON_SIZE];
};

static void take_file(struct files *files, const char *line)
{
	char path[REASON_SIZE];

	if (sscanf(line, "insmod %s", path) != 1)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
		size_t length = strlen(modules[i]);

		if (!strncmp(basename(path), modules[i], length) && basename(path)[length] == '.')
			strcpy(files->of[i], path);
	}
}

/* Asks modprobe what it would load, without loading. Returns false if it cannot be run. */
static bool find_files(struct files *files)
{
	FILE *output = popen("PATH=$PATH:/usr/sbin:/sbin exec modprobe --show-depends --ignore-install --all rds rds_rdma rds_tcp 2>/dev/null",
			     "re");
	char line[REASON_SIZE];
	int status;

	if (!output)
		return false;
	while (fgets(line, sizeof(line), output))
		take_file(files, line);
	status = pclose(output);
	return WIFEXITED(status) && WEXITSTATUS(status) != SHELL_NOT_FOUND;
}

static enum origin origin_of_file(const char *path)
{
	if (!*path)
		return ORIGIN_NONE;
	return strstr(path, "/kernel/net/rds/") ? ORIGIN_STOCK : ORIGIN_OURS;
}

static void blame_file(struct finding *finding, const char *module, enum origin origin)
{
	const char *cure = "install ours for this kernel, and run `depmod`";
	enum origin core = module_loaded("rds");
	bool mixed = core && origin && origin != core && !module_loaded(module);

	if (mixed)
		finding_blame(finding, is_missed(module) ? LEVEL_PROBLEM : LEVEL_WARNING,
			      "it will not load beside the rds that is loaded: %s",
			      core == ORIGIN_OURS ? cure : "run `modprobe -r rds_rdma rds_tcp rds` first");
	else if (!origin && is_missed(module))
		finding_blame(finding, LEVEL_PROBLEM, "%s", cure);
	else if (origin != ORIGIN_OURS)
		finding_blame(finding, LEVEL_WARNING, "to have ours after a reboot, %s", cure);
}

static void check_file(const char *module, const char *path)
{
	struct finding finding = finding_new("file", module, origins[origin_of_file(path)],
					     "modprobe finds %s",
					     *path ? path : "none for this kernel");

	blame_file(&finding, module, origin_of_file(path));
	finding_print(&finding);
}

static void check_files(void)
{
	struct files files = {};
	struct finding finding;

	if (find_files(&files)) {
		for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
			if (!is_built_in(modules[i]))
				check_file(modules[i], files.of[i]);
		return;
	}
	finding = finding_new("file", "all", "unknown", "modprobe cannot be run");
	finding_blame(&finding, LEVEL_WARNING, "install kmod, or run this on the host itself");
	finding_print(&finding);
}

static void check_loading_allowed(void)
{
	struct finding finding;
	char text[8];

	file_read(text, sizeof(text), "/proc/sys/kernel/modules_disabled");
	if (strcmp(text, "1"))
		return;
	finding = finding_new("block", "all", "modules_disabled",
			      "kernel.modules_disabled is set, until the next boot");
	finding_blame(&finding, LEVEL_PROBLEM, "list the modules in /etc/modules-load.d, and reboot");
	finding_print(&finding);
}

/* Secure Boot turns the lockdown on. */
static void check_signing(void)
{
	char enforced[8], lockdown[64];
	struct finding finding;

	file_read(enforced, sizeof(enforced), "/sys/module/module/parameters/sig_enforce");
	file_read(lockdown, sizeof(lockdown), "/sys/kernel/security/lockdown");
	if (*enforced != 'Y' && (!*lockdown || strstr(lockdown, "[none]")))
		return;
	finding = finding_new("block", "all", "signature", "this kernel loads only signed modules");
	finding_blame(&finding, LEVEL_WARNING,
		      "sign ours, and enrol the key with `mokutil --import`");
	finding_print(&finding);
}

void check_modules(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
		check_loaded(modules[i]);
	check_files();
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
		if (!is_built_in(modules[i]))
			check_blocks(modules[i],
				     is_missed(modules[i]) ? LEVEL_PROBLEM : LEVEL_WARNING);
	if (is_missed("rds_rdma"))
		check_loading_allowed();
	if (module_loaded("rds") != ORIGIN_OURS)
		check_signing();
}
