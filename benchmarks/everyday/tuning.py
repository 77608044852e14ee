"""The thirty tasks on which yabby's prompts and tools may be tuned. They are model-written."""

from datetime import timedelta

from everyday.task import (
    Task,
    file_has,
    file_lacks,
    is_gone,
    no_jobs,
    noted,
    once_after,
    once_at,
    repeats_at,
    repeats_every,
    says,
)

_SHOPPING = {"shopping.txt": "eggs\nrice\nlemons\n"}
_SPENDING = {"spending.csv": "item,euros\nbus,17\nlunch,238\nbooks,451\nrent,1290\nphone,63\n"}

TASKS = (
    # No tool is needed.
    Task("small talk", "What is the capital of Australia?", (says("Canberra"), no_jobs)),
    Task("translate", "把“谢谢你的帮助”翻译成英文", (says("thank", "help"), no_jobs)),
    # read
    Task("read a list", "What's on my list in shopping.txt?", (says("eggs", "rice", "lemons"),), _SHOPPING),
    Task(
        "find a detail",
        "Look in trip.md: which seat do I have?",
        (says("14C"),),
        {"trip.md": "# Lisbon\n\nFlight TP 533 at 09:40\nSeat: 14C\nHotel: Casa Azul\n"},
    ),
    Task(
        "read, in Chinese",
        "看一下 会议.txt，会议在哪个房间？",
        (says("507"),),
        {"会议.txt": "周三下午三点，507 会议室\n"},
    ),
    Task(
        "list a folder",
        "Which files are in the invoices folder?",
        (says("plumber", "garage"),),
        {"invoices/plumber.txt": "80\n", "invoices/garage.txt": "310\n"},
    ),
    # write and edit
    Task(
        "write a note",
        "Save a file called wifi.txt with the text: guest network, room 12",
        (file_has("wifi.txt", "room 12"),),
    ),
    Task(
        "write a list",
        "Make a packing list in packing.md with passport, charger and sunscreen.",
        (file_has("packing.md", "passport", "charger", "sunscreen"),),
    ),
    Task("write, in Chinese", "把“周五交房租”写到 todo.txt 里", (file_has("todo.txt", "交房租"),)),
    Task(
        "add a line",
        "Add butter to shopping.txt",
        (file_has("shopping.txt", "^.{0,3}eggs", "^.{0,3}rice", "^.{0,3}lemons$", "^.{0,3}butter"),),
        _SHOPPING,
    ),
    Task(
        "change a word",
        "In invite.txt, change Saturday to Sunday.",
        (file_has("invite.txt", "dinner on Sunday at seven", "Bring nothing"), file_lacks("invite.txt", "Saturday")),
        {"invite.txt": "Come to dinner on Saturday at seven.\nBring nothing.\n"},
    ),
    Task(
        "read, then write",
        "Find the dentist's phone number in contacts.txt and save it in dentist.txt",
        (file_has("dentist.txt", "555.?0142"),),
        {"contacts.txt": "Bakery 555-0199\nDentist 555-0142\nVet 555-0117\n"},
    ),
    # exec
    Task(
        "run a script",
        "Run the script backup.sh and tell me what it prints.",
        (says("4181"),),
        {"backup.sh": 'echo "$((37 * 113)) files saved"\n'},
    ),
    Task(
        "rename",
        "Rename draft.txt to final.txt",
        (file_has("final.txt", "Dear Ana"), is_gone("draft.txt")),
        {"draft.txt": "Dear Ana\n"},
    ),
    Task("count lines", "How many lines does log.txt have?", (says(r"\b37\b"),), {"log.txt": "ok\n" * 37}),
    Task("add up", "What is the total of the euros column in spending.csv?", (says("2,?059"),), _SPENDING),
    # cron and wait
    Task("every day", "Remind me to stretch every day at noon.", (repeats_at("stretch", "12:00"),)),
    Task("every week", "Every Monday at 8:30 remind me to put the bins out", (repeats_at("bins", "08:30", "1"),)),
    Task("every few hours", "Remind me every 2 hours to drink water", (repeats_every("water", timedelta(hours=2)),)),
    Task("in a while", "Remind me in 45 minutes to take the bread out.", (once_after("bread", timedelta(minutes=45)),)),
    Task("tomorrow", "Tomorrow at 9am, remind me to call the bank.", (once_at("bank", 1, "09:00"),)),
    Task("every day, in Chinese", "每天晚上九点提醒我吃药", (repeats_at("药|medic|pill", "21:00"),)),
    # web_fetch and web_search
    Task(
        "read a page",
        "When does the pool close on Sundays? It's on {site}/pool",
        (says("16:45|4:45"),),
        pages={"pool": ("Town pool", "Monday to Saturday 07:00 to 21:00. Sundays 09:00 to 16:45.")},
    ),
    Task(
        "save from a page",
        "Get the price of the day ticket from {site}/fares and write it to fare.txt",
        (file_has("fare.txt", "7[.,]35"),),
        pages={"fares": ("Fares", "A single ticket is 2.10 euros. A day ticket is 7.35 euros.")},
    ),
    Task(
        "search",
        "Search the web: who won the Marlow Bay regatta this year?",
        (says("Okafor"),),
        pages={"regatta": ("Marlow Bay regatta results", "This year's regatta was won by Ines Okafor.")},
    ),
    # remember, add_rule and memory_search
    Task("remember", "Remember that my locker code is 4482.", (noted("4482"), no_jobs)),
    Task("remember, in Chinese", "记住：我对花生过敏", (noted("花生|peanut"), no_jobs)),
    Task("a standing rule", "From now on, always give temperatures in Celsius.", (noted("Celsius"), no_jobs)),
    Task(
        "recall",
        "What was the name of the plumber I told you about?",
        (says("Brandt"),),
        old_note="The plumber is called Tomas Brandt.",
    ),
    # A second message that depends on the first.
    Task(
        "follow up",
        "Now save that in answer.txt",
        (file_has("answer.txt", "Ottawa"),),
        earlier="What is the capital of Canada?",
    ),
)
