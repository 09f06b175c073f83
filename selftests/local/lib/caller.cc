// SPDX-License-Identifier: GPL-2.0
// A C++ user of the installed librds, for library-install.sh: it sends itself a greeting.
#include <rds.h>

#include <cstdio>
#include <memory>

int main()
{
	int fd = rds_open("127.0.0.1", 0, nullptr);
	std::unique_ptr<rds_inbox, decltype(&rds_inbox_free)> inbox(rds_inbox_new(fd, 16, 1),
								    rds_inbox_free);
	const rds_event *event = nullptr;
	rds_extras extras{};
	rds_address self;

	if (inbox && !rds_local_address(fd, &self) && !rds_send(fd, &self, "hello", 6, &extras, 0))
		event = rds_next_event(inbox.get(), 0);
	if (!event) {
		std::perror("librds");
		return 1;
	}
	std::puts(static_cast<const char *>(event->message.data));
	return 0;
}
