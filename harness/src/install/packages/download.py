"""Saves a URL as a file. urllib alone would take its credentials for a part of the host's name."""

import base64
import shutil
import sys
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

url = urlsplit(sys.argv[1])
request = Request(url._replace(netloc=url.netloc.rpartition("@")[2]).geturl())
if url.username is not None:
    pair = unquote(f"{url.username}:{url.password or ''}").encode()
    request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(pair).decode()}")
with urlopen(request) as answer, open(sys.argv[2], "wb") as file:
    shutil.copyfileobj(answer, file)
