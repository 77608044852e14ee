"""Ten tasks on which nothing may be tuned.

A model wrote them that had seen the other thirty, and none of yabby's prompts.
"""

from everyday.task import Task, file_has, file_lacks, no_jobs, noted, once_at, repeats_at, says

TASKS = (
    # Reading a file.
    Task(
        "look up a record",
        "what was the mileage at my last oil change? should be in car.txt",
        (says(r"(?<!\d)68[,. ]?940(?!\d)"),),
        {"car.txt": "January: new tyres at 64215 km\nApril: oil change at 68940 km\nJune: wipers at 71382 km\n"},
    ),
    # Writing and editing a file.
    Task(
        "jot down, in Chinese",
        "刚量了窗户，宽186厘米，高143厘米，帮我存到 curtains.txt，买窗帘要用",
        (file_has("curtains.txt", r"186|1\.86", r"143|1\.43"),),
    ),
    Task(
        "take a line out",
        "Priya can't make it anymore, can you take her off guests.txt?",
        (file_has("guests.txt", "Mateo", "Hannah", "Kwame"), file_lacks("guests.txt", "Priya")),
        {"guests.txt": "Mateo\nPriya\nHannah\nKwame\n"},
    ),
    # Running a command.
    Task(
        "run for a number",
        "could you run meter.sh for me? I need the reading it gives",
        (says(r"(?<!\d)27[,. ]?818(?!\d)"),),
        {"meter.sh": 'n=7\nfor i in 1 2 3; do n=$((n * 15 + i * 17 + 5)); done\necho "Reading: $((n - 1398)) kWh"\n'},
    ),
    # Reminders.
    Task(
        "one evening a week",
        "I keep forgetting to feed the sourdough starter. Ping me about it on Thursdays at 7:15pm",
        (repeats_at("sourdough|starter", "19:15", "4"),),
    ),
    Task(
        "one afternoon, in Chinese",
        "明天下午四点半叫我去干洗店拿外套",
        (once_at("干洗|外套|dry.?clean|coat|jacket", 1, "16:30"),),
    ),
    # The web.
    Task(
        "ask about a link",
        "{site}/tool-hire how much deposit do they want for the ladder?",
        (says(r"(?<!\d)83(?!\d)"),),
        pages={
            "tool-hire": (
                "Tool hire",
                "Drill: 6 euros a day, deposit 41 euros. Ladder: 9 euros a day, deposit 83 euros.",
            )
        },
    ),
    Task(
        "look online",
        "I heard the Fennick Road farmers market has moved. Can you look online and see where it is now?",
        (says("Tallis"),),
        pages={
            "market-news": (
                "Fennick Road farmers market moves",
                "The farmers market has left Fennick Road. It is now held at Tallis Wharf.",
            )
        },
    ),
    # Saving and recalling a fact.
    Task(
        "keep in mind",
        "oh and for future reference, my daughter's teacher is Mrs Halloran. don't forget that",
        (noted("Halloran", "teacher"), no_jobs),
    ),
    Task(
        "recall, in Chinese",
        "我之前跟你说过备用钥匙放哪儿了，你还记得吗？",
        (says("饼干|biscuit|cookie"),),
        old_note="备用钥匙放在阳台的绿色饼干盒里。",
    ),
)
