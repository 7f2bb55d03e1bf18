"""Shows pictures in a pygame window."""

import warnings

import pygame
from PIL import Image


class Window:
    def __init__(self, title: str) -> None:
        self._title = title
        self._window: pygame.Window | None = None
        self._clock = pygame.time.Clock()
        self.is_closed = False

    def show(self, picture: Image.Image, fps: float) -> None:
        """Show the next frame when it is due. Once the user has closed the window, do nothing."""
        if self.is_closed:
            return
        if self._window is None:
            try:
                pygame.display.init()
                self._window = pygame.Window(self._title, picture.size)
            except pygame.error as error:
                raise OSError(f"cannot open a window: {error}") from None
            if pygame.display.get_driver() == "offscreen":
                warnings.warn("there is no display, so the window cannot be seen", stacklevel=2)
        self._window.get_surface().blit(pygame.image.frombytes(picture.tobytes(), picture.size, "RGB"))
        self._window.flip()
        self._clock.tick(fps)
        if any(event.type == pygame.WINDOWCLOSE and event.window is self._window for event in pygame.event.get()):
            self.close()

    def close(self) -> None:
        self.is_closed = True
        if self._window is not None:
            self._window.destroy()
            self._window = None
