"""Standard input is a socket, on which handrail passes the socket of each new conversation."""

import socket

from handrail.providers.server import serve

serve(socket.socket(fileno=0))
