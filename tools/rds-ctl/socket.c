// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>

#include "common/inert.h"
#include "common/json.h"
#include "common/socket.h"
#include "netlink/kernel.h"
#include "holders.h"
#include "netns.h"
#include "objects.h"
#include "words.h"

static struct holders holders_of_socket(const struct nlmsghdr *sock)
{
	return holders_of(record_number(sock, RDS_A_SOCKET_INODE));
}

static void format_processes(const struct field *field, struct cell *cell)
{
	struct holders holders = holders_of_socket(field->record);

	if (holders.count)
		cell_add(cell, "%d/%s", holders.each->pid, holders.each->name);
	else
		cell_add(cell, "-");
	if (holders.count > 1)
		cell_add(cell, "+%zu", holders.count - 1);
}

static void print_processes(const struct field *field)
{
	struct holders holders = holders_of_socket(field->record);

	json_open_array(field->column->key);
	for (size_t i = 0; i < holders.count; i++) {
		json_open(NULL);
		json_count("pid", holders.each[i].pid);
		json_string("name", holders.each[i].name);
		json_bool("stopped", holders.each[i].stopped);
		json_close();
	}
	json_close_array();
}

static void print_awaited(const struct field *field)
{
	const struct nlattr *port;

	json_open_array(field->column->key);
	record_for_each(port, field->record, RDS_A_SOCKET_AWAITED) {
		json_open(NULL);
		json_string("address", host_format(nest_find(port, RDS_A_SOCKET_ADDRESS)).text);
		json_count("port", attr_number(nest_find(port, RDS_A_SOCKET_PORT)));
		json_close();
	}
	json_close_array();
}

static void print_full_hosts(const struct field *field)
{
	const struct nlattr *host;

	json_open_array(field->column->key);
	record_for_each(host, field->record, RDS_A_SOCKET_FULL_HOST) {
		json_open(NULL);
		json_string("address", host_format(nest_find(host, RDS_A_SOCKET_ADDRESS)).text);
		json_count("send_bytes", attr_number(nest_find(host, RDS_A_SOCKET_SEND_BYTES)));
		json_close();
	}
	json_close_array();
}

static bool is_stuck(const struct nlmsghdr *sock)
{
	return record_find(sock, RDS_A_SOCKET_RECV_AGE) &&
	       record_number(sock, RDS_A_SOCKET_RECV_AGE) >= STUCK_MS;
}

static void print_stuck(const struct field *field)
{
	json_bool(field->column->key, is_stuck(field->record));
}

static void format_state(const struct field *field, struct cell *cell)
{
	const struct nlmsghdr *sock = field->record;

	if (is_stuck(sock))
		cell_add(cell, "stuck");
	if (record_find(sock, RDS_A_SOCKET_CONGESTED))
		cell_add(cell, "congested");
	if (record_find(sock, RDS_A_SOCKET_AWAITED))
		cell_add(cell, "waiting");
	if (record_find(sock, RDS_A_SOCKET_FULL))
		cell_add(cell, "full");
	if (!*cell->text)
		cell_add(cell, "ok");
}

static const struct kind kind_processes = {
	.format = format_processes,
	.print_json = print_processes,
};

static const struct kind kind_awaited = { .print_json = print_awaited };
static const struct kind kind_full_hosts = { .print_json = print_full_hosts };
static const struct kind kind_stuck = { .print_json = print_stuck };
static const struct kind kind_state = { .format = format_state };

#define IF_BOUND	.needs = RDS_A_SOCKET_ADDRESS
#define JSON		.only = ONLY_JSON

static const struct column columns[] = {
	{ "address", RDS_A_SOCKET_ADDRESS, &kind_address, IF_BOUND, .sorts = true },
	{ "interface", IF_ANY(RDS_A_SOCKET_SCOPE), .kind = &kind_interface, JSON, .sorts = true },
	{ "port", RDS_A_SOCKET_PORT, &kind_number, IF_BOUND, .sorts = true },
	{ "transport", RDS_A_SOCKET_TRANSPORT, &kind_transport, IF_BOUND, .heading = "via" },
	{ "tos", RDS_A_SOCKET_TOS, &kind_number, IF_BOUND, JSON },
	{ "zone", RDS_A_SOCKET_ZONE, &kind_name, IF_BOUND, JSON },
	{ "inode", RDS_A_SOCKET_INODE, &kind_number, JSON, .sorts = true },
	{ "owner", RDS_A_SOCKET_OWNER, &kind_user, JSON },
	{ "send_messages", RDS_A_SOCKET_SEND_MESSAGES, &kind_number, .heading = "unacked" },
	{ "send_bytes", RDS_A_SOCKET_SEND_BYTES, &kind_size, .heading = "send-q" },
	{ "send_limit", RDS_A_SOCKET_SEND_LIMIT, &kind_size, JSON },
	{ "recv_messages", RDS_A_SOCKET_RECV_MESSAGES, &kind_number, .heading = "unread" },
	{ "recv_bytes", RDS_A_SOCKET_RECV_BYTES, &kind_size, .heading = "recv-q" },
	{ "recv_limit", RDS_A_SOCKET_RECV_LIMIT, &kind_size, JSON },
	{ "recv_age_ms", IF_ANY(RDS_A_SOCKET_RECV_AGE), .kind = &kind_age, JSON },
	{ "stuck", .kind = &kind_stuck, JSON },
	{ "statuses", RDS_A_SOCKET_STATUSES, &kind_number, JSON },
	{ "congested", RDS_A_SOCKET_CONGESTED, &kind_present, JSON },
	{ "awaited", RDS_A_SOCKET_AWAITED, &kind_awaited, JSON },
	{ "full_hosts", RDS_A_SOCKET_FULL_HOST, &kind_full_hosts, JSON },
	{ "pinned", RDS_A_SOCKET_PINNED, .kind = &kind_size },
	{ "keys", RDS_A_SOCKET_KEYS, .kind = &kind_number },
	{ "state", .kind = &kind_state, .only = ONLY_TABLE },
	{ "processes", .kind = &kind_processes, .heading = "process" },
	{}
};

static void add_notes(const struct nlmsghdr *sock)
{
	struct holders holders = holders_of_socket(sock);
	const struct nlattr *port, *host;

	note_interface(sock, RDS_A_SOCKET_SCOPE);
	if (is_stuck(sock))
		note("its oldest unread message has waited for %s",
		     age_format(record_number(sock, RDS_A_SOCKET_RECV_AGE)).text);
	record_for_each(host, sock, RDS_A_SOCKET_FULL_HOST)
		note("its send buffer is held by %s, which has not acknowledged %" PRIu64 " bytes",
		     host_format(nest_find(host, RDS_A_SOCKET_ADDRESS)).text,
		     attr_number(nest_find(host, RDS_A_SOCKET_SEND_BYTES)));
	record_for_each(port, sock, RDS_A_SOCKET_AWAITED)
		note("waits for port %" PRIu64 " of %s, which is congested",
		     attr_number(nest_find(port, RDS_A_SOCKET_PORT)),
		     host_format(nest_find(port, RDS_A_SOCKET_ADDRESS)).text);
	for (size_t i = 0; i < holders.count; i++)
		if (holders.each[i].stopped)
			note("process %d/%s is stopped", holders.each[i].pid,
			     inert_word(holders.each[i].name).text);
}

static bool is_held_by(const struct nlmsghdr *sock, const void *pid)
{
	struct holders holders = holders_of_socket(sock);

	for (size_t i = 0; i < holders.count; i++)
		if (holders.each[i].pid == *(const pid_t *)pid)
			return true;
	return false;
}

/* Puts the words that choose sockets into @pattern. Returns the pid that they name, or 0. */
static pid_t take_choice(struct nlmsghdr *pattern)
{
	pid_t pid = 0;

	while (words_left()) {
		if (word_is_once("local", record_find(pattern, RDS_A_SOCKET_ADDRESS)))
			host_put(pattern, RDS_A_SOCKET_ADDRESS, "local", word_text("local"));
		else if (word_is_once("port", record_find(pattern, RDS_A_SOCKET_PORT)))
			mnl_attr_put_u16(pattern, RDS_A_SOCKET_PORT,
					 word_number("port", 1, UINT16_MAX));
		else if (word_is_once("pid", pid))
			pid = word_number("pid", 1, INT32_MAX);
		else
			word_unexpected("local, port or pid");
	}
	return pid;
}

struct table socket_command(void)
{
	struct nlmsghdr *pattern = kernel_request(RDS_CMD_SOCKET_GET);
	struct records sockets;
	pid_t pid;

	if (words_left() && !word_is("show"))
		word_unexpected("show");
	pid = take_choice(pattern);

	sockets = netns_dump(RDS_CMD_SOCKET_GET, "sockets");
	records_keep_like(&sockets, pattern);
	if (pid)
		records_keep_if(&sockets, is_held_by, &pid);
	return (struct table){ columns, sockets, add_notes };
}
