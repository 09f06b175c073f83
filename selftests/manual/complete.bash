# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
#   bash complete.bash FILE...
#
# Loads the completions in the files. For each line of standard input, prints on one
# line what Tab would offer at its end.

# shellcheck source=/dev/null
for file in /usr/share/bash-completion/bash_completion "$@"; do
	[ -r "$file" ] || { echo "$file is missing" >&2 && exit 1; }
	. "$file"
done

while IFS= read -r COMP_LINE; do
	COMP_POINT=${#COMP_LINE}
	# Readline makes a word of each run of these characters too.
	read -ra COMP_WORDS < <(sed -E 's/[:=]+/ & /g' <<<"$COMP_LINE")
	[[ $COMP_LINE != *' ' ]] || COMP_WORDS+=('')
	COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
	COMPREPLY=()
	read -r _ _ function _ < <(complete -p "${COMP_WORDS[0]##*/}")
	"$function" "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" </dev/null
	echo "${COMPREPLY[*]}"
done
