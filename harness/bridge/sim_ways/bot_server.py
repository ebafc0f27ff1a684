"""The Bot API's address: reads a request in each form that Telegram takes, and answers it."""

import json
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from email.message import EmailMessage
from email.parser import BytesParser
from email.policy import HTTP
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import cast
from urllib.parse import parse_qsl, urlsplit

from .bot_content import Fields, Refused, Upload
from .service import LOOPBACK

PATH = re.compile(r"(?:/p/(?P<profile>[^/]+))?/(?:bot(?P<token>[^/]+)/)?(?P<method>\w+)")

# Takes the profile, the token, the method and its fields.
Answer = Callable[[str | None, str | None, str, Fields], object]


def server(port: int, answer: Answer) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            address = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fields = dict(parse_qsl(address.query)) | read(self.headers["Content-Type"], body)
            status, path = 200, PATH.fullmatch(address.path)
            try:
                if path is None:
                    raise Refused("Not Found", 404)
                try:
                    result = answer(path["profile"], path["token"], path["method"], fields)
                except (ValueError, TypeError, AttributeError) as error:
                    raise Refused(f"a field has the wrong type: {error}") from error
                reply = {"ok": True, "result": result}
            except Refused as refusal:
                status, method = refusal.code, address.path.rpartition("/")[2]
                reply = {"ok": False, "error_code": status, "description": str(refusal)}
                print(f"Telegram refused {method}: {refusal}", file=sys.stderr)
            sent = json.dumps(reply).encode()
            # A gateway that stops leaves its last poll unanswered.
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(sent)))
                self.end_headers()
                self.wfile.write(sent)

        def do_GET(self) -> None:
            self.do_POST()

        def log_message(self, format: str, *args: object) -> None:
            pass

    return ThreadingHTTPServer((LOOPBACK, port), Handler)


def read(content_type: str | None, body: bytes) -> Fields:
    if not body or content_type is None:
        return {}
    if "json" in content_type:
        return dict(json.loads(body))
    if "multipart" not in content_type:
        return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
    head = f"Content-Type: {content_type}\r\n\r\n".encode()
    form = BytesParser(EmailMessage, policy=HTTP).parsebytes(head + body)
    fields: Fields = {}
    for part in form.iter_parts():
        data, name = cast(bytes, part.get_payload(decode=True)), part.get_filename()
        key = str(part.get_param("name", header="content-disposition"))
        fields[key] = data.decode(errors="replace") if name is None else Upload(name, data)
    return fields
