// SPDX-License-Identifier: GPL-2.0
/*
 * The three forms of the block are slices of one layout:
 *
 *	version | settings | TOS, async | IPv6 addresses, scope
 *		|- short --|
 *	|------------- long ------------|
 *	|------------------------- IPv6 ----------------------|
 *
 * The table in options.c places each setting.
 */
#include <ctype.h>
#include <string.h>

#include "block.h"
#include "common/util.h"
#include "control.h"
#include "header.h"

#define SHORT_SIZE	59
#define LONG_SIZE	77
#define IPV6_SIZE	113

/* These offsets count from the start of the short form. */
#define PASSIVE_ADDRESS_AT	16
#define ACTIVE_ADDRESS_AT	20
#define UNUSED_AT		44
#define FILLER			0xff

struct block {
	char version[VERSION_SIZE];
	__u8 settings[LONG_SIZE - VERSION_SIZE];
	__u8 passive6[16];
	__u8 active6[16];
	__be32 scope;		/* means nothing on the other host */
} __packed;

static_assert(sizeof(struct block) == IPV6_SIZE, "wire format");

static size_t long_size(void)
{
	return address_is_v6(&options.local) ? IPV6_SIZE : LONG_SIZE;
}

static void encode_setting(struct block *block, const struct setting *setting)
{
	__u8 *field = block->settings + setting->wire_offset;
	uint32_t value = *setting_value(setting);

	for (int i = setting->wire_size - 1; i >= 0; i--, value >>= 8)
		field[i] = value;
}

static void decode_setting(const struct block *block,
			   const struct setting *setting)
{
	const __u8 *field = block->settings + setting->wire_offset;
	uint32_t value = 0;

	for (int i = 0; i < setting->wire_size; i++)
		value = value << 8 | field[i];
	*setting_value(setting) = setting->kind == SETTING_NUMBER ? value :
								    !!value;
}

static void encode_addresses(struct block *block)
{
	const union rds_address *active = &options.local;
	const union rds_address *passive = &options.remote;

	if (address_is_v6(active)) {
		memcpy(block->passive6, &passive->v6.sin6_addr,
		       sizeof(block->passive6));
		memcpy(block->active6, &active->v6.sin6_addr,
		       sizeof(block->active6));
		block->scope = htonl(active->v6.sin6_scope_id);
	} else {
		memcpy(block->settings + PASSIVE_ADDRESS_AT,
		       &passive->v4.sin_addr, sizeof(struct in_addr));
		memcpy(block->settings + ACTIVE_ADDRESS_AT,
		       &active->v4.sin_addr, sizeof(struct in_addr));
	}
}

static void decode_addresses(const struct block *block)
{
	union rds_address *active = &options.remote;

	active->any.sa_family = options.local.any.sa_family;
	if (address_is_v6(active)) {
		memcpy(&active->v6.sin6_addr, block->active6,
		       sizeof(block->active6));
		address_inherit_scope(active, &options.local);
	} else {
		memcpy(&active->v4.sin_addr,
		       block->settings + ACTIVE_ADDRESS_AT,
		       sizeof(struct in_addr));
	}
}

/* Sends the short form whenever possible, since every version understands that one. */
void block_send(void)
{
	struct block block = {};

	memset(block.version, FILLER, sizeof(block.version));
	memcpy(block.version, options.peer_version,
	       strlen(options.peer_version) + 1);
	block.settings[UNUSED_AT] = FILLER;
	encode_addresses(&block);
	for_each_setting() {
		if (setting->wire_size)
			encode_setting(&block, setting);
	}

	if (options.tos || options.async || address_is_v6(&options.local))
		control_write(&block, long_size());
	else
		control_write(block.settings, SHORT_SIZE);
}

/* A short form starts with its depth, whose top byte is 0. */
static bool is_version(const char *start)
{
	return isdigit((unsigned char)start[0]) && start[1] == '.';
}

void block_receive(void)
{
	const char *what = "the option block";
	struct block block = {};
	const char *fault;

	control_read(block.version, VERSION_SIZE, what);
	if (is_version(block.version)) {
		control_read((char *)&block + VERSION_SIZE,
			     long_size() - VERSION_SIZE, what);
	} else if (address_is_v6(&options.local)) {
		die("bad option block: over IPv6 it must start with a version");
	} else {
		memcpy(block.settings, block.version, VERSION_SIZE);
		control_read(block.settings + VERSION_SIZE,
			     SHORT_SIZE - VERSION_SIZE, what);
	}

	for_each_setting() {
		if (setting->wire_size)
			decode_setting(&block, setting);
	}
	decode_addresses(&block);
	fault = options_fault();
	if (fault)
		die("bad option block: %s", fault);
}
