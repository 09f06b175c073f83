// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/counters.h"
#include "common/inert.h"
#include "common/socket.h"
#include "rds-ctl/file.h"
#include "inventory.h"
#include "plan.h"
#include "program.h"

#define CM_SETTINGS	"/sys/kernel/config/rdma_cm/"
#define MAX_OUTPUT	(1 << 20)
#define SELF		"/proc/self/exe"

#define write_output(out, ...) write_output_of(out, (const char *[]){ __VA_ARGS__, NULL })

static void write_heading(FILE *out, const char *title)
{
	fprintf(out, "\n# %s\n", title);
}

/* Each line of @text gets @label before it, if there is one. */
static void write_lines(FILE *out, const char *label, char *text)
{
	for (char *tab = text; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	for (char *line; (line = strsep(&text, "\n"));)
		if (*line)
			inert_fprintf(out, "%s%s%s\n", label ?: "", label ? ": " : "", line);
}

static void write_file(FILE *out, const char *path)
{
	char text[16384] = "";

	if (file_read(text, sizeof(text), "%s", path))
		write_lines(out, path, text);
	else if (readlink(path, text, sizeof(text) - 1) > 0)
		inert_fprintf(out, "%s -> %s\n", path, text);
}

/* The pattern may have wildcards and braces. For a link to a folder, this writes the target. */
static __printf(2, 3) void write_files(FILE *out, const char *format, ...)
{
	char pattern[PATH_MAX];
	glob_t paths = {};
	va_list args;

	va_start(args, format);
	vsnprintf(pattern, sizeof(pattern), format, args);
	va_end(args);
	glob(pattern, GLOB_BRACE, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++)
		write_file(out, paths.gl_pathv[i]);
	globfree(&paths);
}

static void write_output_of(FILE *out, const char * const *argv)
{
	int fd = memfd_create("output", MFD_CLOEXEC);
	char *text = allocate(MAX_OUTPUT + 1, 1);

	fprintf(out, "$ %s", strcmp(*argv, SELF) ? *argv : "rds-ctl");
	for (size_t i = 1; argv[i]; i++)
		inert_fprintf(out, " %s", argv[i]);
	fputc('\n', out);
	if (program_run(argv, fd, fd) == PROGRAM_NOT_FOUND)
		fputs("not installed\n", out);
	if (pread(fd, text, MAX_OUTPUT, 0) > 0)
		write_lines(out, NULL, text);
	free(text);
	close(fd);
}

/* The connection manager shows a device's defaults only while a folder of its name exists. Making
 * and removing that changes none of them.
 */
static bool read_cm_default(const char *name, char *text, size_t size)
{
	const struct port *port = plan.local.port;
	char folder[PATH_MAX];
	bool made, found;

	if (!port)
		return false;
	snprintf(folder, sizeof(folder), CM_SETTINGS "%s", port->device);
	made = !mkdir(folder, 0755);
	found = file_read(text, size, "%s/ports/%u/%s", folder, port->number, name);
	if (made)
		rmdir(folder);
	return found;
}

uint8_t inventory_default_tos(void)
{
	char text[16];

	return read_cm_default("default_roce_tos", text, sizeof(text)) ? atoi(text) : 0;
}

static void write_software(FILE *out)
{
	write_heading(out, "Kernel and modules");
	write_files(out, "{/proc/version,/etc/os-release,/proc/sys/kernel/tainted}");
	write_files(out, "/sys/devices/system/cpu/online");
	fprintf(out, "page size: %ld\n", sysconf(_SC_PAGESIZE));
	write_files(out, "/sys/module/{rds,rds_rdma,rds_tcp,ib_core,rdma_rxe}/{*version,taint,parameters/*}");
	write_files(out, "/proc/sys/net/rds/{*,*/*}");
	write_output(out, SELF, "check");
}

static void write_gids(FILE *out, const struct port *port)
{
	char address[INET6_ADDRSTRLEN], type[32];

	for (const struct gid *gid = port->gids; gid < port->gids + port->gid_count; gid++) {
		file_read(type, sizeof(type), RDMA_DEVICES "%s/ports/%u/gid_attrs/types/%u",
			  port->device, port->number, gid->index);
		inert_fprintf(out, "%s GID %u: %s, %s, %s\n", port->name, gid->index,
			      inet_ntop(AF_INET6, &gid->value, address, sizeof(address)), type,
			      gid->interface);
	}
}

static void write_adapters(FILE *out)
{
	write_heading(out, "Adapters");
	write_files(out, RDMA_DEVICES "*/{node_type,node_guid,fw_ver,hca_type,hw_rev,board_id,parent}");
	write_files(out, RDMA_DEVICES "*/device/{vendor,device,revision,numa_node,current_link_*,physfn,driver}");
	write_files(out, RDMA_DEVICES "*/device/driver/module/{*version,parameters/*}");
	write_files(out, RDMA_DEVICES "*/ports/*/{state,phys_state,rate,link_layer,lid,sm_lid}");
	if (plan.local.port)
		write_gids(out, plan.local.port);
	write_output(out, "rdma", "-d", "dev");
}

static void write_interfaces(FILE *out)
{
	write_heading(out, "Interfaces and bonding");
	write_output(out, "ip", "-d", "address", "show", "dev", plan.local.interface);
	write_files(out, "/sys/class/net/%s/{speed,mode,lower_*}", plan.local.interface);
	write_files(out, "/proc/sys/net/ipv4/conf/{all,%s}/{arp_ignore,arp_announce,rp_filter}",
		    plan.local.interface);
	write_files(out, "/sys/class/net/*/bonding/{mode,slaves,active_slave,xmit_hash_policy,miimon}");
}

/* Only the kernel's parameters that bear on DMA are recorded, since the others may be private. */
static void write_dma(FILE *out)
{
	char line[4096], *rest = line;

	write_heading(out, "IOMMU and bounce buffers");
	file_read(line, sizeof(line), "/proc/cmdline");
	for (char *word; (word = strsep(&rest, " "));)
		if (strstr(word, "iommu") || strstr(word, "swiotlb") || strstr(word, "mem_encrypt"))
			write_lines(out, "/proc/cmdline", word);
	write_files(out, "/sys/class/iommu/*");
	write_files(out, RDMA_DEVICES "*/device/{iommu_group/type,dma_mask_bits}");
	write_files(out, "/sys/kernel/debug/swiotlb/io_tlb_nslabs");
}

/* Priorities and pauses are set on the adapter's interface, which may be under a bond or VLAN. */
static void write_flow_control(FILE *out, const char *interface)
{
	static const char * const objects[] = { "pfc", "ets", "app" };

	write_files(out, "/sys/class/net/%s/{ecn/*/{*,enable/*},qos/{trust,pfc}}", interface);
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		write_output(out, "dcb", objects[i], "show", "dev", interface);
	write_output(out, "ethtool", "--show-pause", interface);
}

static void write_lossless(FILE *out, const struct port *port)
{
	static const char * const defaults[] = { "default_roce_tos", "default_roce_mode" };
	char text[PATH_MAX];
	glob_t paths = {};

	write_heading(out, "Lossless settings");
	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++)
		inert_fprintf(out, "%s: %s\n", defaults[i],
			      read_cm_default(defaults[i], text, sizeof(text)) ? text :
			      "unknown; it needs RoCE, root and a mounted configfs");
	write_files(out, RDMA_DEVICES "%s/tc/*/traffic_class", port->device);
	write_files(out, "/sys/kernel/debug/mlx5/*/cc_params/*");

	snprintf(text, sizeof(text), RDMA_DEVICES "%s/device/net/*", port->device);
	if (glob(text, 0, NULL, &paths))
		write_flow_control(out, plan.local.interface);
	for (size_t i = 0; i < paths.gl_pathc; i++)
		write_flow_control(out, basename(paths.gl_pathv[i]));
	globfree(&paths);
}

void inventory_write_settings(FILE *out)
{
	inert_fprintf(out, "%s: %s\n", address_name(&plan.here.address), plan.here.adapter);
	write_software(out);
	write_adapters(out);
	write_interfaces(out);
	write_dma(out);
	if (plan.local.port)
		write_lossless(out, plan.local.port);
}

void inventory_write_counters(FILE *out)
{
	int fd = socket_open(RDS_VIA_ANY);
	struct counters counters = counters_read(fd);

	close(fd);
	for (size_t i = 0; i < counters.count; i++)
		fprintf(out, "%s: %ju\n", counters.each[i].name, (uintmax_t)counters.each[i].value);
	free(counters.each);
	if (plan.local.port)
		write_files(out, RDMA_DEVICES "%s/ports/%u/{counters,hw_counters}/*",
			    plan.local.port->device, plan.local.port->number);
	write_files(out, "/sys/class/net/%s/statistics/*", plan.local.interface);
	write_files(out, "/sys/kernel/debug/swiotlb/io_tlb_used*");
	if (!plan.here.stock) {
		char peer[RDS_HOST_TEXT_SIZE];

		/* `peer show` takes no scope. */
		strcpy(peer, address_name(&plan.peer.address));
		*strchrnul(peer, '%') = '\0';
		write_output(out, SELF, "peer", "show", peer);
		write_output(out, SELF, "route", "show", peer);
		write_output(out, SELF, "channel", "show", peer);
		write_output(out, SELF, "srq");
	}
}
