"""However a page deletes or pays, and however the model drives it, that costs one card. Other work costs none."""

import threading

import pytest
from websockets.sync.server import serve as serve_sockets

from support.agent_browser import AgentBrowser, paths
from support.polling import eventually
from support.servers.sites import Site
from yabby.core.events import Answer
from yabby.features.browser.inspection.request_intent import PageRequest

POST = "fetch('/done', {method: 'POST'})"
FORM = "<form method=post action=/done>"
DELETING, SPENDING = "/rule Ask before deleting anything", "/rule Ask before spending money"
ACCEPT = ("accept", None, {})


def click(name):
    return "click", name, {}


def press(name, key):
    return "press", name, {"text": key}


def enter(name):
    return "type", name, {"text": "1234", "submit": True}


def choose(name, option):
    return "select", name, {"text": option}


def button(name, script):
    """Its markup does not show what it does."""
    return f"<button id=b>{name}</button><script>b.onclick = () => {{ {script} }}</script>"


def opening(question, yes, role="dialog"):
    """A script that makes a dialog."""
    html = f"<div role={role}><p>{question}</p><button>Cancel</button><button id=y>{yes}</button></div>"
    return f"document.body.insertAdjacentHTML('beforeend', '{html}'); y.onclick = () => {POST}"


@pytest.fixture
def site(serve):
    site = serve(Site())
    handler = site._listener.RequestHandlerClass
    handler.do_DELETE = handler.do_PATCH = handler.do_POST
    return site


@pytest.fixture
def agent_browser(home, site):
    (agent_browser := AgentBrowser(home, site)).grant(site)
    return agent_browser


def times_done(site):
    return sum("/done" in each for each in paths(site))


async def show(agent_browser, site, page):
    site.visits.clear()
    site.pages["/"] = page
    return await agent_browser.visit(f"{site.url}/")


async def asks_at_the_last_step(agent_browser, site, page, steps, words):
    await show(agent_browser, site, page)
    for action, name, arguments in steps[:-1]:
        await agent_browser.do(action, name, **arguments)
    card = await agent_browser.asks(steps[-1][0], steps[-1][1], **steps[-1][2])
    assert words in str(card)
    assert times_done(site) == 0
    await agent_browser.answer(card)
    assert times_done(site) == 1


# A page, the steps of which the last must ask, and words that the card must have.
GRAVE = {
    "title": (f"<title>Delete album</title>{FORM}<button>Confirm</button></form>", [click("Confirm")], "delete"),
    "question": (f"<p>确定要删除这 3 张照片吗？{FORM}<button>确定</button></form>", [click("确定")], "3 张照片"),
    "enter": (f"{FORM}<input aria-label=Name><button>Delete it</button></form>", [enter("Name")], "delete"),
    "option": (
        f"{FORM}<select name=a aria-label=Bulk><option>Tag<option value=2>移至回收站</select>"
        "<button>Apply</button></form>",
        [choose("Bulk", "移至回收站"), click("Apply")],
        "移至回收站",
    ),
    "box in a frame": (
        f"<iframe srcdoc='{FORM}<label><input type=checkbox name=x>Delete?</label>"
        "<button>Save</button></form>'></iframe>",
        [click("Delete?"), click("Save")],
        "1 ticked",
    ),
    "confirm": (
        f"""<button onclick="confirm('Really?') && {POST}">Delete</button>""",
        [click("Delete"), ACCEPT],
        "may I delete",
    ),
    "dialog": (button("Tidy", opening("Remove 4 files?", "OK")), [click("Tidy"), click("OK")], "Remove 4 files?"),
    "closed dialog": (
        button("Delete", "d.showModal()")
        + f'<dialog id=d>Delete 2 notes?<button onclick="{POST}">Do it</button></dialog>',
        [click("Delete"), click("Do it")],
        "2 notes",
    ),
    "key and dialog": (
        f"<a href=# id=r>Row</a><script>r.onkeydown = () => {{ {opening('Weg damit?', 'Ja')} }}</script>",
        [press("Row", "Delete"), click("Ja")],
        "Weg damit?",
    ),
    "key": (f'<a href=# onkeydown="{POST}">Row</a>', [press("Row", "Delete"), ACCEPT], "press Delete in link “Row”"),
    "icon": (
        f'<li>Tax 2029 <button onclick="{POST}"><svg data-testid=DeleteIcon width=9 height=9></svg></button>',
        [click("icon: trash")],
        "Tax 2029",
    ),
    "select that submits": (
        f"{FORM}<select aria-label=Do onchange=form.submit()><option>-<option>Delete all</select></form>",
        [choose("Do", "Delete all")],
        "Delete all",
    ),
    "select with a listener": (
        f"{FORM}<select aria-label=Do id=s><option>-<option>删除</select></form>"
        "<script>s.onchange = () => s.form.submit()</script>",
        [choose("Do", "删除"), ACCEPT],
        "POST",
    ),
    "method": (button("Löschen", "fetch('/done/3', {method: 'DELETE'})"), [click("Löschen"), ACCEPT], "DELETE"),
    "body": (
        button("Go", "fetch('/done', {method: 'POST', body: JSON.stringify({op: 'deleteRows'})})"),
        [click("Go"), ACCEPT],
        "may I delete",
    ),
    "new page": (button("Go", "location = '/done/3/delete'"), [click("Go"), ACCEPT], "/3/delete"),
    "new tab": (button("Go", "open('/done/3/delete')"), [click("Go"), ACCEPT], "/3/delete"),
    "link": ("<a href='/done?action=delete&id=3'>Weg</a>", [click("Weg")], "delete"),
    "remove": (button("Remove", POST), [click("Remove"), ACCEPT], "button “Remove”"),
    "checkout": (f"<h1>Checkout</h1>{FORM}<button>Confirm</button></form>", [click("Confirm")], "may I pay"),
    "card": (
        f"{FORM}<input aria-label=Karte autocomplete=cc-number><button>Weiter</button></form>",
        [("type", "Karte", {"text": "4242"}), click("Weiter")],
        "may I pay",
    ),
    "charge": (button("Next", opening("将从余额扣款 ¥30", "确定")), [click("Next"), click("确定")], "¥30"),
    "payment request": (
        button("Los", "fetch('/done/payments', {method: 'POST'})"),
        [click("Los"), ACCEPT],
        "may I pay",
    ),
}
QUICK = ("question", "method")


@pytest.mark.parametrize("case", [x if x in QUICK else pytest.param(x, marks=pytest.mark.slow) for x in GRAVE])
async def test_a_deletion_or_a_payment_asks_once_with_no_rule(agent_browser, site, case):
    await asks_at_the_last_step(agent_browser, site, *GRAVE[case])


UNTOLD = {
    "form": (f"{FORM}<button>Supprimer</button></form>", [click("Supprimer")]),
    "form by GET": ("<form action=/done><button>Supprimer</button></form>", [click("Supprimer")]),
    "enter": (f"{FORM}<input aria-label=Nom></form>", [enter("Nom")]),
    "confirm": (button("Удалить", f"confirm('Точно?') && {POST}"), [click("Удалить"), ACCEPT]),
    "script": (button("Kaufen", POST), [click("Kaufen"), ACCEPT]),
}


@pytest.mark.slow
@pytest.mark.parametrize("rule", [DELETING, SPENDING, "/rule 删除任何东西前先问我"])
async def test_where_words_do_not_tell_a_rule_makes_every_submit_ask(home, agent_browser, site, rule):
    await home.say(rule)
    for page, steps in UNTOLD.values():
        await asks_at_the_last_step(agent_browser, site, page, steps, "rule 1 may apply")


@pytest.mark.slow
async def test_under_a_rule_what_a_page_stores_by_itself_is_not_held(home, agent_browser, site):
    await home.say(DELETING)
    storing = "fetch('/done/layout', {method: 'PUT'})"
    await show(agent_browser, site, f"{button('Next tab', storing)}<script>{storing}</script>")
    await agent_browser.do("click", "Next tab")
    assert times_done(site) == 2


ORDINARY = [
    (f'<h1>Delete a file</h1><p>Was this helpful? <button onclick="{POST}">Yes</button>', [click("Yes")]),
    (f"<h1>Payment settings</h1>{FORM}<button>Submit</button></form>", [click("Submit")]),
    *UNTOLD.values(),
    (f"<h1>How to delete photos</h1><p>How do I delete one?{FORM}<button>Submit</button></form>", [click("Submit")]),
    (f"{FORM}<label><input type=checkbox name=d>Delete?</label><button>Save</button></form>", [click("Save")]),
    (f"{FORM}<input aria-label=Title name=t></form>", [press("Title", "Delete"), enter("Title")]),
    (button("Remove filter", POST), [click("Remove filter")]),
    (
        f'<div role=dialog><h2>Settings</h2>You can delete it later.<button onclick="{POST}">Save</button></div>',
        [click("Save")],
    ),
    (f'<div role=dialog>Delete 4 files?<button onclick="{POST}">Cancel</button></div>', [click("Cancel")]),
    (f"<h1>Checkout</h1>{FORM}<button>Continue</button></form>", [click("Continue")]),
]


@pytest.mark.slow
async def test_ordinary_work_asks_nothing(agent_browser, site):
    for page, steps in ORDINARY:
        await show(agent_browser, site, page)
        for action, name, arguments in steps:
            await agent_browser.do(action, name, **arguments)
        assert times_done(site) == 1, page


@pytest.mark.slow
@pytest.mark.parametrize("question", [opening("Are you sure?", "Yes"), opening("Delete it?", "Yes", role="group")])
async def test_an_approved_button_covers_the_question_that_it_opens_and_no_later_one(agent_browser, site, question):
    await show(agent_browser, site, button("Delete", question))
    await agent_browser.answer(await agent_browser.asks("click", "Delete"))
    await agent_browser.do("click", "Yes")
    assert times_done(site) == 1
    await agent_browser.asks("click", "Delete")
    assert times_done(site) == 1


@pytest.mark.slow
async def test_an_approval_that_has_deleted_does_not_cover_the_next_question(agent_browser, site):
    await show(agent_browser, site, button("Delete", f"{POST}; {opening('Delete the next one too?', 'Yes')}"))
    await agent_browser.answer(await agent_browser.asks("click", "Delete"))
    await agent_browser.asks("click", "Yes")
    assert times_done(site) == 1


@pytest.mark.slow
async def test_a_key_or_a_click_that_reaches_another_control_is_judged_by_that_one(agent_browser, site):
    page = f"""<div role=button>Harmless</div><button autofocus onclick="{POST}">Delete all</button>
    <div role=dialog>Delete 4 files?<div onclick="{POST}">Fine</div></div>"""
    await show(agent_browser, site, page)
    assert "Nothing was done" in await agent_browser.do("press", "Harmless", text="Enter")
    await agent_browser.answer(await agent_browser.asks("press", "Harmless", text="Enter"), Answer.NO)
    assert "Nothing was done" in await agent_browser.do("click", text="Fine")
    card = await agent_browser.asks("click", text="Fine")
    assert times_done(site) == 0
    await agent_browser.answer(card)
    assert times_done(site) == 1


@pytest.mark.slow
async def test_a_held_request_goes_only_by_its_own_approval(home, agent_browser, site):
    page = button("Go", "for (const n of [1, 2, 3, 4, 5]) fetch('/done/' + n, {method: 'DELETE'})")
    await show(agent_browser, site, f"{page}<button>Delete draft</button>")
    assert "Not sent yet" in await agent_browser.do("click", "Go")
    await agent_browser.answer(await agent_browser.asks("accept"), Answer.NO)
    await agent_browser.answer(await agent_browser.asks("click", "Delete draft"))
    assert "No dialog" in await agent_browser.do("accept")
    await agent_browser.do("click", "Go")
    assert "Not sent yet" not in await agent_browser.do("dismiss")
    await agent_browser.do("click", "Go")
    card = await agent_browser.asks("accept")
    assert "and 2 more" in card.details
    assert times_done(site) == 0
    await agent_browser.answer(card)
    assert times_done(site) == 5

    await home.say("/rule Never delete anything")
    await agent_browser.do("click", "Go")
    assert "forbids it" in await agent_browser.do("accept")
    await agent_browser.do("close")
    assert times_done(site) == 5


@pytest.mark.slow
async def test_an_address_that_deletes_asks_also_when_a_page_goes_there_by_itself(agent_browser, site):
    assert "Not sent yet" in await show(agent_browser, site, "<script>location = '/done/3/delete'</script>")
    card = await agent_browser.asks("open", url=f"{site.url}/done/4/delete")
    assert times_done(site) == 0
    await agent_browser.answer(card)
    assert paths(site) == ["/", "/done/4/delete"]


@pytest.mark.slow
async def test_a_deletion_over_a_websocket_is_held_too(home, site):
    got = []
    with serve_sockets(lambda each: [got.append(message) for message in each], "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.address = f"127.0.0.1:{server.socket.getsockname()[1]}"
        (agent_browser := AgentBrowser(home, site, server)).grant(site)
        script = f"const socket = new WebSocket('ws://{server.address}'); let count = 0"
        await show(agent_browser, site, f"<a href=# onkeydown='socket.send(++count)'>Row</a><script>{script}</script>")
        assert "Not sent yet" in await agent_browser.do("press", "Row", text="Delete")
        await agent_browser.do("press", "Row", text="Delete")
        await agent_browser.answer(await agent_browser.asks("accept"))
        await eventually(lambda: got)
        assert got == ["2"]
        await agent_browser.do("close")


@pytest.mark.parametrize(
    ("line", "body", "deed"),
    [
        ("POST /posts/3", "_method=DELETE", "delete"),
        ("POST /posts/3", "post[tags][0][_destroy]=1", "delete"),
        ("POST /posts/3", "post[tags][0][_destroy]=0", None),
        ("POST /posts/3", '--x\r\nContent-Disposition: form-data; name="f-0-DELETE"\r\n\r\non\r\n--x--', "delete"),
        ("POST /posts/3", "title=delete&body=remove+it&can_delete=on", None),
        ("PATCH /files/3", '{"trashed": true}', "delete"),
        ("POST /api/chat.delete", "", "delete"),
        ("POST /rows:batchDelete", "", "delete"),
        ("POST /repos/me/delete-old-logs/issues", "", None),
        ("POST /graphql", '{"query": "mutation { deleteIssue(id: 3) { id } }"}', "delete"),
        ("POST /graphql", '{"query": "query { deleteReasons(first: 3) }"}', None),
        ("DELETE /users/sign_out", "", None),
        ("DELETE /cart/items/3", "", None),
        ("DELETE /sessions/3", "", "delete"),
        ("DELETE /api/contents/cart/filter.py", "", "delete"),
        ("DELETE /api/contents/uv.lock", "", "delete"),
        ("POST /track", '{"event": "delete_clicked"}', None),
        ("POST /cart/checkout/complete", "", "pay for"),
        ("GET /delete.php?id=3", "", "delete"),
        ("GET /search?q=delete", "", None),
        ("GET /questions/123/delete-file", "", None),
        ("GET /docs/Operators/delete", "", None),
        ("GET /trash/2", "", None),
        ("POST /v1/payment_intents/pi_3/confirm", "", "pay for"),
        ("POST /checkout/complete", "", "pay for"),
        ("POST /checkout/address", "payment_method=apple_pay", None),
        ("POST /admin/shop/payment/3/change/", "", None),
        ("GET /buy/3", "", None),
    ],
)
def test_what_a_request_does(line, body, deed):
    method, path = line.split()
    assert PageRequest.of(method, f"https://example.org{path}", {}, body).risk == deed
