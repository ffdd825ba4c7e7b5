"""What Claude Code runs as its shell: `relay.py FOLDER SCRIPT`.

It hands the script and its own output to the driver, and ends with the status that it is given. It
is run for every command, as a bare script, so it imports as little as it can.
"""

import _socket
import posix
import sys

if __name__ == "__main__":
    posix.chdir(sys.argv[1])  # A socket's whole path may be too long.
    driver = _socket.socket(_socket.AF_UNIX)
    driver.connect("socket")
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in (1, 2))
    script = sys.argv[-1].encode(errors="replace")
    driver.sendmsg([script], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    posix._exit((driver.recv(1) or b"\x7e")[0])
