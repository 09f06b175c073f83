// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/socket.h"
#include "common/wait.h"
#include "rds-ctl/file.h"
#include "rds-ctl/finding.h"
#include "control.h"
#include "lane.h"
#include "plan.h"

/* A dead link is noticed and replaced within about 10 s. */
#define STEP_TIMEOUT (30 * SEC)

struct plan plan;

static void describe_adapter(const struct port *port)
{
	char path[PATH_MAX], driver[PATH_MAX] = "", firmware[48];

	/* A software adapter is on no bus. */
	snprintf(path, sizeof(path), RDMA_DEVICES "%s/device/driver", port->device);
	plan.here.software_adapter = readlink(path, driver, sizeof(driver) - 1) < 0;
	file_read(firmware, sizeof(firmware), RDMA_DEVICES "%s/fw_ver", port->device);
	if (plan.here.software_adapter)
		strcpy(plan.here.adapter, port->name);
	else
		snprintf(plan.here.adapter, sizeof(plan.here.adapter),
			 "%.60s, driver %.30s, firmware %s", port->name, basename(driver),
			 firmware);
}

void plan_describe_host(void)
{
	int fd = socket_open_bound(&plan.here.address, RDS_VIA_ANY, 0);
	struct network network = network_read();

	plan.here.transport = rds_get_transport(fd);
	plan.here.stock = !socket_has_extensions(fd);
	plan.here.root = !geteuid();
	close(fd);

	for (size_t i = 0; i < network.count; i++)
		if (rds_same_host(&network.locals[i].address, &plan.here.address))
			plan.local = network.locals[i];
	strcpy(plan.here.adapter, "no RDMA device");
	if (plan.local.port)
		describe_adapter(plan.local.port);
}

static void swap_descriptions(void)
{
	plan.peer.transport = control_swap(plan.here.transport) == RDS_VIA_RDMA ? RDS_VIA_RDMA :
										  RDS_VIA_TCP;
	plan.peer.stock = control_swap(plan.here.stock);
	plan.peer.root = control_swap(plan.here.root);
	plan.peer.software_adapter = control_swap(plan.here.software_adapter);
	control_swap_string(plan.here.adapter, plan.peer.adapter, sizeof(plan.peer.adapter));
}

static void print_host(const struct host *host)
{
	struct address_text name = address_format(&host->address);
	struct finding finding = finding_new("modules", name.text, host->stock ? "stock" : "ours",
					     host->stock ? "the distribution's" : "loaded");

	if (host->stock)
		finding_blame(&finding, LEVEL_WARNING,
			      "with stock only messages are tested: load our modules on that host");
	finding_print(&finding);

	finding = finding_new("adapter", name.text,
			      host->transport == RDS_VIA_TCP ? "tcp" :
			      host->software_adapter ? "software" : "hardware",
			      "%s", host->adapter);
	if (host->transport == RDS_VIA_TCP)
		finding_blame(&finding, LEVEL_WARNING,
			      "this address gets TCP, so no adapter is tested: see `rds-ctl check` on that host");
	else if (host->software_adapter)
		finding_blame(&finding, LEVEL_WARNING,
			      "this is a software adapter, so the run says nothing about hardware");
	finding_print(&finding);
}

/* It is enough that one host names the lane. */
static void agree_on_lane(void)
{
	uint64_t none = UINT64_MAX, theirs = control_swap(plan.tos == ANY_TOS ? none :
							  (uint64_t)plan.tos);
	struct finding finding;
	char tos[16], level[48] = "";

	if (theirs != none && plan.tos != ANY_TOS && plan.tos != (uint8_t)theirs)
		die("this host was given tos %d and the other tos %u: give both the same", plan.tos,
		    (uint8_t)theirs);
	if (theirs != none)
		plan.tos = (uint8_t)theirs;
	plan.tos_given = plan.tos != ANY_TOS;
	if (!plan.tos_given)
		plan.tos = lane_choose();
	if (plan.tos && plan.here.transport == RDS_VIA_TCP)
		die("these addresses get TCP, whose only lane is tos 0");

	snprintf(tos, sizeof(tos), "%d", plan.tos);
	if (plan.tos)
		snprintf(level, sizeof(level), "service level %d; ", plan.tos % SERVICE_LEVELS);
	else if (plan.here.transport == RDS_VIA_RDMA)
		strcpy(level, "the host's default service level; ");
	finding = finding_new("lane", "tos", tos, "%s%s", level,
			      plan.tos_given ? "as given; whatever else uses it is disturbed" :
					       "nothing else uses it on either host");
	finding_print(&finding);
}

void plan_agree(void)
{
	swap_descriptions();
	plan.time = control_least(plan.time);
	plan.step_timeout = control_least(MIN(plan.wait, STEP_TIMEOUT));
	control_set_timeout(plan.time + 4 * STEP_TIMEOUT);

	print_host(plan.leads ? &plan.here : &plan.peer);
	print_host(plan.leads ? &plan.peer : &plan.here);
	if (plan.here.transport != plan.peer.transport)
		die("one address gets RDMA and the other TCP, so their adapters cannot be tested together");
	agree_on_lane();
}
