"""Shows pictures in a pygame window, beside whatever else the program does with pygame."""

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
        if self._window is None or not pygame.display.get_init():
            self._window = self._open(picture.size)
            self._clock = pygame.time.Clock()  # pygame.quit() sets the time back, and an older clock would wait for it.
        self._window.get_surface().blit(pygame.image.frombytes(picture.tobytes(), picture.size, "RGB"))
        self._window.flip()
        self._clock.tick(fps)
        self._take_own_events()

    def close(self) -> None:
        self.is_closed = True
        self._destroy()

    def _open(self, size: tuple[int, int]) -> pygame.Window:
        try:
            pygame.display.init()
            window = pygame.Window(self._title, size)
        except pygame.error as error:
            raise OSError(f"cannot open a window: {error}") from None
        pygame.register_quit(self._destroy)  # After the program's pygame.quit(), the next frame opens a new one.
        if pygame.display.get_driver() == "offscreen":
            warnings.warn("there is no display, so the window cannot be seen", stacklevel=2)
        return window

    def _take_own_events(self) -> None:
        """A program has one queue of events, so those that are not this window's go back in it."""
        window = self._window
        for event in pygame.event.get():
            if getattr(event, "window", None) is not window:
                pygame.event.post(event)
            elif event.type == pygame.WINDOWCLOSE:
                self.close()

    def _destroy(self) -> None:
        if self._window is not None and pygame.display.get_init():
            self._window.destroy()
        self._window = None
