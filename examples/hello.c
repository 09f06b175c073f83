// SPDX-License-Identifier: MIT
/*
 * hello ADDRESS         answer every message that comes to this host's ADDRESS
 * hello ADDRESS PEER    greet PEER from ADDRESS, and wait for the answer
 *
 * This needs nothing that the stock modules lack.
 */
#include <ctype.h>
#include <err.h>
#include <rds.h>
#include <stdio.h>
#include <string.h>

#define PORT 4000

static void say(int fd, const union rds_address *to, const char *text)
{
	if (rds_send(fd, to, text, strlen(text), NULL, 0))
		err(1, "send");
}

/* Prints the next message, with '?' for any unprintable byte, and returns its sender. */
static union rds_address hear(struct rds_inbox *inbox)
{
	const struct rds_event *event;
	char host[RDS_HOST_TEXT_SIZE];
	const unsigned char *text;

	do {
		event = rds_next_event(inbox, 0);
		if (!event)
			err(1, "receive");
	} while (event->type != RDS_EVENT_MESSAGE);

	printf("%s says: ", rds_host_text(&event->message.from, host, sizeof(host)));
	text = event->message.data;
	for (size_t i = 0; i < event->message.length; i++)
		putchar(isprint(text[i]) ? text[i] : '?');
	putchar('\n');
	fflush(stdout);
	return event->message.from;
}

int main(int argc, char **argv)
{
	struct rds_inbox *inbox;
	union rds_address peer;
	int fd;

	if (argc != 2 && argc != 3)
		errx(2, "usage: hello ADDRESS [PEER]");
	fd = rds_open(argv[1], argc == 2 ? PORT : 0, NULL);
	if (fd < 0)
		err(1, "%s", argv[1]);
	inbox = rds_inbox_new(fd, 256, 1);
	if (!inbox)
		err(1, "inbox");

	if (argc == 2) {
		fprintf(stderr, "waiting on port %d\n", PORT);
		for (;;) {
			peer = hear(inbox);
			say(fd, &peer, "hello to you, from C");
		}
	}
	if (rds_resolve(argv[2], PORT, AF_UNSPEC, &peer))
		err(1, "%s", argv[2]);
	say(fd, &peer, "hello from C");
	hear(inbox);
	rds_inbox_free(inbox);
	return 0;
}
