// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "netlink/kernel.h"
#include "netns.h"
#include "objects.h"
#include "words.h"

/* This is the kernel's IB_DEVICE_NAME_MAX. */
#define DEVICE_NAME_SIZE 64

#define IF_SHARED .needs = RDS_A_SRQ_SIZE

static const struct column columns[] = {
	{ "device", RDS_A_SRQ_DEVICE, .kind = &kind_name, .sorts = true },
	{ "zone", RDS_A_SRQ_ZONE, .kind = &kind_name, .sorts = true },
	{ "shared", RDS_A_SRQ_SIZE, .kind = &kind_present },
	{ "links", RDS_A_SRQ_LINKS, .kind = &kind_number },
	{ "size", RDS_A_SRQ_SIZE, .kind = &kind_number, IF_SHARED },
	{ "depth", RDS_A_SRQ_DEPTH, .kind = &kind_number, IF_SHARED },
	{ "limit", RDS_A_SRQ_LIMIT, .kind = &kind_number, IF_SHARED },
	{ "buffers", RDS_A_SRQ_BUFFERS, .kind = &kind_number, IF_SHARED },
	{ "posted", RDS_A_SRQ_POSTED, .kind = &kind_number, IF_SHARED },
	{ "closed", RDS_A_SRQ_CLOSED, .kind = &kind_number, IF_SHARED },
	{ "events", RDS_A_SRQ_EVENTS, .kind = &kind_number, IF_SHARED },
	{ "retired", RDS_A_SRQ_RETIRED, .kind = &kind_present, IF_SHARED, .sorts = true },
	{ "vector", RDS_A_SRQ_VECTOR, .kind = &kind_number, .needs = RDS_A_SRQ_VECTOR,
	  .sorts = true },
	{}
};

struct choice {
	const char *device;
	const char *zone;
};

static bool take_choice(struct choice *choice)
{
	if (word_is_once("dev", choice->device))
		choice->device = word_name("dev", DEVICE_NAME_SIZE);
	else if (word_is_once("zone", choice->zone))
		choice->zone = word_zone("zone");
	else
		return false;
	return true;
}

static bool take_number(struct nlmsghdr *request, const char *keyword, int type)
{
	if (!word_is_once(keyword, record_find(request, type)))
		return false;
	mnl_attr_put_u32(request, type, word_number(keyword, 0, UINT32_MAX));
	return true;
}

static struct table set_queues(void)
{
	struct nlmsghdr *request = kernel_request(RDS_CMD_SRQ_SET);
	struct choice choice = {};

	while (words_left())
		if (!take_choice(&choice) && !take_number(request, "depth", RDS_A_SRQ_DEPTH) &&
		    !take_number(request, "limit", RDS_A_SRQ_LIMIT))
			word_unexpected("dev, zone, depth or limit");
	if (!choice.device)
		misuse("srq set needs dev");
	if (!record_find(request, RDS_A_SRQ_DEPTH) && !record_find(request, RDS_A_SRQ_LIMIT))
		misuse("srq set needs depth, limit or both");

	mnl_attr_put_strz(request, RDS_A_SRQ_DEVICE, choice.device);
	if (choice.zone && strcmp(choice.zone, DEFAULT_ZONE))
		mnl_attr_put_strz(request, RDS_A_SRQ_ZONE, choice.zone);
	kernel_change(request, "set the receive queue of", choice.device);
	return (struct table){};
}

static struct table show_queues(void)
{
	struct choice choice = {};
	struct records queues;

	while (words_left())
		if (!take_choice(&choice))
			word_unexpected("dev or zone");

	queues = netns_dump(RDS_CMD_SRQ_GET, "receive queues");
	if (choice.device && !records_keep(&queues, RDS_A_SRQ_DEVICE, choice.device))
		die("RDS uses no device '%s': see `rds-ctl srq` and `rdma link`", choice.device);
	keep_zone(&queues, RDS_A_SRQ_ZONE, choice.zone);
	return (struct table){ .columns = columns, .rows = queues };
}

struct table srq_command(void)
{
	if (!words_left() || word_is("show"))
		return show_queues();
	if (word_is("set"))
		return set_queues();
	word_unexpected("set or show");
}
