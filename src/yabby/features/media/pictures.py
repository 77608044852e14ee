"""The `image_generate` and `screen` tools."""

import asyncio
import base64
import io
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.media import ImageGenerator, Shape
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.secrets import Secrets
from yabby.core.tool import CallKey, Meter, Output, Tool, ToolError
from yabby.core.values import Action, Effect, Label, Recovery, Text
from yabby.features.files import pictures
from yabby.features.files.paths import Paths, PathText, explain_os_errors, input_path, new_path, output_path, save_file
from yabby.features.files.read import MAX_DOCUMENT_MEGABYTES
from yabby.features.media.models import MediaModels
from yabby.features.media.speech import media_errors
from yabby.workspace import Workspace
from yabby.workspace.disk import read_file

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

SCREEN_IS_OFF = Notice("The screen tool is off. To turn it on, the owner runs: yabby config set screen.enabled true")

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}


def _encoded(picture: "Picture", ending: str) -> bytes:
    form = _FORMATS[ending.lower()]
    mode = "RGBA" if form != "JPEG" and picture.has_transparency_data else "RGB"
    picture.convert(mode).save(file := io.BytesIO(), form, quality=92)
    return file.getvalue()


def _as_named(data: bytes, ending: str) -> tuple[bytes, str]:
    """Return the picture in the format that the file's ending promises, and its size in pixels."""
    from PIL import Image as Pillow

    try:
        with Pillow.open(io.BytesIO(data), formats=["PNG", "JPEG", "WEBP", "GIF", "AVIF"]) as picture:
            picture.load()
            is_right = picture.format == _FORMATS[ending.lower()]
            return data if is_right else _encoded(picture, ending), f"{picture.width}x{picture.height}"
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError):
        raise ToolError("Nothing was saved: what the provider sent is no picture.", Label.OWNER) from None


class ImageGenerate(Tool):
    """Draw a picture from a description, or change one: an illustration, photo, avatar, logo or thumbnail. It costs
    money. To see the result, read its file."""

    name: ClassVar[str] = "image_generate"
    overridable: ClassVar[bool] = True

    prompt: Text = Field(min_length=1, max_length=32_000)
    path: PathText | None = Field(default=None, description=".png, .jpg or .webp")
    shape: Shape = "square"
    images: Paths = Field(default=[], max_length=8, description="Pictures to change, or to go by")

    @classmethod
    def check_setup(cls, models: MediaModels) -> None:
        models.image_generator().require()

    def action(self, workspace: Workspace) -> Action:
        for each in self.images:
            input_path(workspace, each)
        if self.path:
            output_path(workspace, self.path, tuple(_FORMATS))
        return Action(effect=Effect.UNDOABLE, verb="draw", target=self.path or Notice("a new picture"))

    async def run(
        self,
        workspace: Workspace,
        generator: ImageGenerator,
        meter: Meter,
        secrets: Secrets,
        clock: Clock,
        key: CallKey,
    ) -> Output:
        if secrets.mask(self.prompt) != self.prompt:
            raise ToolError("Not run: the prompt holds a secret.", Label.OWNER)
        real, references = output_path(workspace, self.path or new_path("media", clock.now(), key, ".png")), []
        for each in self.images:
            with explain_os_errors(workspace, input_path(workspace, each), each) as source:
                image, _ = await asyncio.to_thread(pictures.image, read_file(source, MAX_DOCUMENT_MEGABYTES))
            references.append((image.media_type, base64.b64decode(image.base64)))
        with media_errors():
            made = await generator.generate(self.prompt, self.shape, references, meter)
        data, size = await asyncio.to_thread(_as_named, made, real.suffix)
        return Output(f"{await save_file(workspace, real, data)} It has {size} pixels.", Label.OWNER)


class Desktop:
    """The settings of the `screen` tool."""

    def __init__(self, config: Config) -> None:
        environment, table = config.command_environment, config.settings.screen
        self.is_enabled = table.enabled
        self.display = table.display or (None if "WAYLAND_DISPLAY" in environment else environment.get("DISPLAY"))
        """The X11 display. Without one, Pillow uses the system's own screenshot program."""


class ScreenTool(Tool):
    """See the owner's desktop: a screenshot of the computer's screen."""

    name: ClassVar[str] = "screen"
    overridable: ClassVar[bool] = True
    recovery: ClassVar[Recovery] = Recovery.REPEAT

    path: PathText | None = Field(default=None, description="To save it too, as .png or .jpg")

    @classmethod
    def check_setup(cls, config: ConfigSource) -> None:
        if not config.current.settings.screen.enabled:
            raise YabbyError(SCREEN_IS_OFF)

    def action(self, desktop: Desktop, workspace: Workspace) -> Action:
        if not desktop.is_enabled:
            raise ToolError(SCREEN_IS_OFF, Label.OWNER)
        if self.path:
            output_path(workspace, self.path, tuple(_FORMATS))
        effect = Effect.UNDOABLE if self.path else Effect.LOOK
        return Action(effect=effect, account="screen", verb="read", target=Notice("the screen"))

    async def run(self, desktop: Desktop, workspace: Workspace) -> Output:
        from PIL import ImageGrab

        try:
            picture = await asyncio.to_thread(ImageGrab.grab, xdisplay=desktop.display)
        except Exception as error:  # X11 and each program that Pillow tries have their own errors
            advice = Notice(
                "On X11 the owner can name the display: yabby config set screen.display :0. Wayland needs the "
                "install tool's part screen, or: yabby install screen. macOS needs the right to record the screen."
            )
            raise ToolError(f"The screen cannot be seen ({error}). {advice}", Label.OWNER) from None
        image, about = await asyncio.to_thread(lambda: pictures.image(_encoded(picture, ".png")))
        if self.path:
            real = output_path(workspace, self.path)
            about += f" {await save_file(workspace, real, await asyncio.to_thread(_encoded, picture, real.suffix))}"
        return Output(about, images=(image,), notice=Notice("Looked at your screen."))
