// Spends the link's token, which stands in the fragment so that no log or referrer gets it.

async function logIn() {
  const link = location.hash.slice(1);
  if (!link) return;
  history.replaceState(null, "", "/login");
  const response = await fetch("/login", { method: "POST", body: JSON.stringify({ link }) });
  if (response.ok) location.replace("/");
  else document.querySelector(".problem")?.replaceChildren((await response.json()).error);
}

addEventListener("hashchange", logIn);
await logIn();

export {};
