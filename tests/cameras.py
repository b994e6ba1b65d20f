"""Cameras on loopback, which play a list of pictures in real time."""

import base64
import re
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction

import av

from rover_agent.media.decode import encode

RATE = 8
PASSWORD = "s3cret-Word"
_AUTHORISED = "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
_RTP_CLOCK = 90_000
_RTP_PAYLOAD = 1200
_SDP = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
    "m=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
    "a=fmtp:96 packetization-mode=1\r\na=control:track\r\n"
)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, handler, pictures, drops_at):
        super().__init__(("127.0.0.1", 0), handler)
        self.pictures = pictures
        self.drops_at = set(drops_at)
        self.connections = 0
        self.refusals = 0
        self.next_picture = 0
        self.is_stopped = False

    def play(self):
        """It goes on from where it was, and holds its last picture."""
        self.connections += 1
        start = time.monotonic()
        sent = 0
        while not self.is_stopped:
            if self.next_picture in self.drops_at:
                self.drops_at.remove(self.next_picture)
                return
            time.sleep(max(0, start + sent / RATE - time.monotonic()))
            yield self.pictures[min(self.next_picture, len(self.pictures) - 1)]
            self.next_picture += 1
            sent += 1


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            while lines := self._request():
                headers = dict(line.split(": ", 1) for line in lines[1:])
                if not self.answer(*lines[0].split()[:2], headers):
                    return

    def _request(self):
        lines = []
        while line := self.rfile.readline().decode("latin-1").strip():
            lines.append(line)
        return lines

    def reply(self, status, headers=(), body=""):
        fields = "".join(f"{name}: {value}\r\n" for name, value in dict(headers).items())
        self.wfile.write(f"{status}\r\n{fields}\r\n{body}".encode())

    def is_refused(self, headers):
        self.server.refusals += headers.get("Authorization", _AUTHORISED) != _AUTHORISED
        return headers.get("Authorization") != _AUTHORISED


class _Mjpeg(_Handler):
    def answer(self, method, path, headers):
        if self.is_refused(headers):
            challenge = {"WWW-Authenticate": 'Basic realm="camera"', "Content-Length": 0}
            self.reply("HTTP/1.0 401 Unauthorized", challenge)
        elif not path.startswith("/video"):
            self.reply("HTTP/1.0 404 Not Found", {"Content-Length": 0})
        else:
            self.reply(
                "HTTP/1.0 200 OK", {"Content-Type": "multipart/x-mixed-replace;boundary=next"}
            )
            for picture in self.server.play():
                jpeg = encode(picture, "JPEG", quality=95)
                self.reply("--next", {"Content-Type": "image/jpeg", "Content-Length": len(jpeg)})
                self.wfile.write(jpeg + b"\r\n")
        return False


class _Rtsp(_Handler):
    def answer(self, method, url, headers):
        fields = {"CSeq": headers["CSeq"]}
        if method != "OPTIONS" and self.is_refused(headers):
            self.reply(
                "RTSP/1.0 401 Unauthorized", fields | {"WWW-Authenticate": 'Basic realm="c"'}
            )
        elif method == "DESCRIBE":
            sdp = {"Content-Type": "application/sdp", "Content-Length": len(_SDP)}
            self.reply("RTSP/1.0 200 OK", fields | sdp, _SDP)
        else:
            session = {"Session": 1, "Transport": "RTP/AVP/TCP;unicast;interleaved=0-1"}
            self.reply("RTSP/1.0 200 OK", fields | session)
        if method == "PLAY":
            self._send_video()
        return method != "PLAY"

    def _send_video(self):
        codec = av.CodecContext.create("h264", "w")
        codec.width, codec.height = self.server.pictures[0].size
        codec.pix_fmt = "yuv420p"
        codec.time_base = Fraction(1, RATE)
        codec.options = {"preset": "ultrafast", "tune": "zerolatency", "qp": "10"}
        number = 0
        for at, picture in enumerate(self.server.play()):
            frame = av.VideoFrame.from_image(picture).reformat(format="yuv420p")
            frame.pts = at
            (packet,) = codec.encode(frame)
            units = re.split(b"\x00?\x00\x00\x01", bytes(packet))[1:]
            payloads = [part for unit in units for part in _fragments(unit)]
            for left, payload in enumerate(payloads, start=1 - len(payloads)):
                kind = 96 if left else 96 | 0x80  # the marker ends a frame
                header = struct.pack("!BBHII", 0x80, kind, number, at * _RTP_CLOCK // RATE, 1)
                self.wfile.write(struct.pack("!cBH", b"$", 0, 12 + len(payload)) + header + payload)
                number = (number + 1) % 2**16


def _fragments(unit):
    """An H.264 unit in parts that fit a packet, as RFC 6184's FU-A."""
    if len(unit) <= _RTP_PAYLOAD:
        return [unit]
    starts = range(1, len(unit), _RTP_PAYLOAD)
    parts = []
    for start in starts:
        ends = 0x80 * (start == starts[0]) | 0x40 * (start == starts[-1])
        header = bytes([unit[0] & 0xE0 | 28, ends | unit[0] & 0x1F])
        parts.append(header + unit[start : start + _RTP_PAYLOAD])
    return parts


@contextmanager
def camera(scheme, pictures, drops_at=()):
    """Yields a server with its `url`. It hangs up before each picture in `drops_at`."""
    with _Server({"rtsp": _Rtsp, "http": _Mjpeg}[scheme], pictures, drops_at) as server:
        server.url = f"{scheme}://admin:{PASSWORD}@127.0.0.1:{server.server_address[1]}/video"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.is_stopped = True
            server.shutdown()
