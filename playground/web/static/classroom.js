// Runs textual-serve's own start-up, once the address is known and the font is there to be measured.
const startTerminal = window.onload;
window.onload = async (event) => {
  const scheme = location.protocol === "https:" ? "wss:" : "ws:";
  document.getElementById("terminal").dataset.sessionWebsocketUrl = `${scheme}//${location.host}/ws`;
  await document.fonts.load('16px "Roboto Mono"', "a◆").catch(() => {});
  // The terminal reports its focus through the socket, so it gets the keyboard only once that is open.
  new MutationObserver((_, observer) => {
    if (document.body.classList.contains("-loaded")) {
      observer.disconnect();
      document.querySelector(".xterm-helper-textarea").focus();
    }
  }).observe(document.body, { attributes: true });
  startTerminal(event);
};
