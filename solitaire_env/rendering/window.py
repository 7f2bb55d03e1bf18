"""Shows images in a pygame window, without disturbing any other use of pygame in the same program."""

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
        """Show a frame, and wait as needed to keep to `fps`. Do nothing if the user has closed the window."""
        if self.is_closed:
            return
        if self._window is None or not pygame.display.get_init():
            self._window = self._open(picture.size)
            # pygame.quit() resets pygame's timer, and an older Clock would wait for the timer to catch up.
            self._clock = pygame.time.Clock()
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
        pygame.register_quit(self._destroy)  # If the program calls pygame.quit(), the next frame opens a new window.
        if pygame.display.get_driver() == "offscreen":
            warnings.warn(
                "there is no display, so the window cannot be seen: render as text or images instead", stacklevel=2
            )
        return window

    def _take_own_events(self) -> None:
        """Handle this window's events. pygame has one event queue per program, so put all other events back in it."""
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
