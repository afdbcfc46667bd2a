# SPDX-License-Identifier: GPL-2.0
# Rewrites gcc's assembly so that each basic block first tells stub/meter.c how many
# instructions it has. A call ends a block too, since the callee may turn IRQs on or off.

function end_block() {
	if (count)
		printf "\tpushq $%d\n\tcall host_meter_entry\n", count
	printf "%s", block
	block = ""
	count = 0
}

# Labels that no jump leads to, such as those for the debugger, start no block.
/^([A-Za-z_][A-Za-z_0-9.]*|\.L[0-9]+):/ || /^\t\.(section|text)/ {
	end_block()
	print
	next
}

# A place where an interrupt may come costs nothing.
/^\t# host_step/ {
	block = block "\tpushq $0\n\tcall host_meter_entry\n"
	next
}

!count && !block && !/^\t[a-z]/ {
	print
	next
}

{
	block = block $0 "\n"
	count += /^\t[a-z]/
}

/^\t(j[a-z]+|call|ret|notrack)/ {
	end_block()
}

END {
	end_block()
}
