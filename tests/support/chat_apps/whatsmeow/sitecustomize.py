"""Takes the place of neonize's Go library in the device's process, and passes its calls on to the fake.

With this folder on PYTHONPATH, all of neonize's Python runs as it is, and nothing can reach WhatsApp.
"""

import base64
import ctypes
import http.client
import json
import os
import sys
import threading
import time
import traceback
from pathlib import Path


class Go:
    def __init__(self):
        self._port, self._is_stopped = int(Path("fake-port").read_text()), threading.Event()
        self._me = self._numbers = None

    def _request(self, name, body):
        connection = http.client.HTTPConnection("127.0.0.1", self._port)
        connection.request("POST", f"/{name}", json.dumps(body))
        return connection.getresponse()

    def _call(self, name, kind, **body):
        try:
            answer = json.load(self._request(name, body))
        except OSError:
            answer = {"Error": "websocket disconnected before message send returned response"}
        return _packed(kind, answer)

    def Neonize(self, name, uuid, jid, size, is_new, level, on_code, on_login, on_event, on_log, wanted, *more):
        def fire(kind, facts):
            code = events.EVENT_TO_INT[getattr(proto, kind)]
            if code in wanted.raw:
                on_event(uuid, data := _packed(getattr(proto, kind), facts), len(data), code)

        was_connected = False
        variables = {"bot_tag": os.environ.get("NEONIZE_BOT_TAG"), "proxy": os.environ.get("HTTPS_PROXY")}
        while not self._is_stopped.is_set():
            try:
                for line in self._request("connect", variables):
                    was_connected, (kind, facts) = True, json.loads(line)
                    if kind == "me":
                        self._me, self._numbers = facts
                    elif kind == "code":
                        on_code(uuid, ctypes.create_string_buffer(facts.encode()))
                    elif kind == "panic":
                        print(f"panic: {facts}\n\ngoroutine 1 [running]:", file=sys.stderr, flush=True)
                        os._exit(2)
                    else:
                        fire(kind, facts)
                        self._request("taken", kind)
            except (OSError, http.client.HTTPException):
                if not was_connected:
                    return b"failed to dial whatsapp web websocket: connection refused"
            fire("Disconnected", {"status": True})
            time.sleep(0.02)
        return b""

    def Disconnect(self, uuid):
        self._request("disconnect", None)

    def Stop(self, uuid):
        self._is_stopped.set()

    def GetMe(self, uuid):
        return _packed(proto.Device, self._me)

    def GetPNFromLID(self, uuid, jid, size):
        found = self._numbers.get(proto.JID.FromString(jid).User)
        return _packed(proto.GetJIDFromStoreReturnFunction, {"Jid": found} if found else {"Error": "not found"})

    def SendMessage(self, uuid, jid, size, message, length):
        to, message = MessageToDict(proto.JID.FromString(jid)), MessageToDict(Message.FromString(message))
        return self._call("send", proto.SendMessageReturnFunction, to=to, message=message)

    def Upload(self, uuid, data, size, kind):
        return self._call("upload", proto.UploadReturnFunction, data=base64.b64encode(data).decode(), media=kind)

    def DownloadAny(self, uuid, message, size):
        return self._call("download", proto.DownloadReturnFunction, message=MessageToDict(Message.FromString(message)))

    def SendChatPresence(self, uuid, jid, size, state, media):
        self._request("typing", proto.JID.FromString(jid).User)
        return b""


def _packed(kind, facts):
    return ParseDict(facts, kind()).SerializePartialToString()


if "yabby.channels.whatsapp.device" in sys.orig_argv:
    try:
        import neonize.client
        from google.protobuf.json_format import MessageToDict, ParseDict
        from neonize import events
        from neonize.proto import Neonize_pb2 as proto
        from neonize.proto.waE2E.WAWebProtobufsE2E_pb2 import Message

        neonize.client.gocode = Go()
    except BaseException:  # Python would go on without it
        traceback.print_exc()
        os._exit(1)
