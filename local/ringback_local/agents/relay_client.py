"""Has the driver run a command for an agent's program: `relay_client.py FOLDER WORD...`.

It sends the words, its working folder, its variables and its three streams. The answer is the
status to exit with, or else the path of a program to exec. It is run for every command, as a bare
script, so it imports as little as it can.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys

if __name__ == "__main__":
    folder = posix.getcwdb()
    words = [each.encode(sys.getfilesystemencoding(), "surrogateescape") for each in sys.argv[2:]]
    variables = (b"=".join(each) for each in posix.environ.items())
    command = b"\0".join([folder, b"%d" % len(words), *words, *variables])
    posix.chdir(sys.argv[1])  # A socket's whole path may be too long.
    driver = _socket.socket(_socket.AF_UNIX)
    driver.connect("socket")
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, 1, 2))
    length = len(command).to_bytes(4, "big")
    driver.sendmsg([length], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    driver.sendall(command)
    answer = driver.recv(4096) or b"\x7e"  # With no answer, the status is 126: cannot run.
    if len(answer) == 1:
        posix._exit(answer[0])
    posix.chdir(folder)
    for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    posix.execv(answer, words)
