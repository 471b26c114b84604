"""Dates, times and ranges. Today is Wednesday 16 December 2026, in New York."""

from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import pytest

from tests.shared.fields.forms import (
    ALARM,
    BOOKING,
    EXPENSE,
    FLIGHT,
    LEAVE,
    MEETING,
    NOW,
    REMINDER,
    STAY,
    TABLE,
    ask,
    form,
    read,
)
from trunkline.fields import Setting, read_request

DATES = {
    "2027-03-04": "2027-03-04",
    "2027/3/4": "2027-03-04",
    "2027年3月4日": "2027-03-04",
    "25/12/2026": "2026-12-25",
    "12/25/26": "2026-12-25",
    "25.12.2026": "2026-12-25",
    "12/25": "2026-12-25",
    "04-Mar-2027": "2027-03-04",
    "March 4": "2027-03-04",
    "Mar. 4th, 2028": "2028-03-04",
    "the twenty-first of March": "2027-03-21",
    "4 March 2027": "2027-03-04",
    "Friday, December 18": "2026-12-18",
    "February 29": "2028-02-29",
    "the 20th": "2026-12-20",
    "the 3rd": "2027-01-03",
    "the 3rd of next month": "2027-01-03",
    "the 5th, in April": "2027-04-05",
    "March 3 in 2028": "2028-03-03",
    "March 3 next year": "2027-03-03",
    "the Friday before Christmas": ask(),
    "the 15th of every month": ask(),
    "today": "2026-12-16",
    "the day after tomorrow": "2026-12-18",
    "in 3 days": "2026-12-19",
    "two weeks from tomorrow": "2026-12-31",
    "Friday": "2026-12-18",
    "this Friday": "2026-12-18",
    "next Monday": "2026-12-21",
    "Friday next week": "2026-12-25",
    "a week on Friday": ask(),
    "Christmas Day": "2026-12-25",
    "tomorrow, the 17th": "2026-12-17",
    "Tuesday, no, Thursday": "2026-12-17",
    "March 3rd, sorry, the 4th": "2027-03-04",
    "Thursday instead of Friday": "2026-12-17",
    "not Friday, Thursday": "2026-12-17",
    "03/04/2027": ask("2027-03-04", "2027-04-03"),
    "next Friday": ask("2026-12-18", "2026-12-25"),
    "Wednesday": ask("2026-12-16", "2026-12-23"),
    "December 14": ask("2026-12-14", "2027-12-14"),
    "Friday December 17": ask("2026-12-17", "2026-12-18"),
    "March 3 or 4": ask("2027-03-03", "2027-03-04"),
    "after Friday": ask("2026-12-18"),
    "not Friday": ask(),
    "any day but Friday": ask(),
    "every Friday": ask(),
    "the last Friday of March": ask(),
    "the Friday after next": ask(),
    "two days before March 3": ask(),
    "the day after Friday": ask(),
    "next week": ask(),
    "February 30": ask(),
    "2027-13-01": ask(),
}
TIMES = {
    "6pm": "18:00:00",
    "6:05 p.m.": "18:05:00",
    "6.30pm": "18:30:00",
    "630pm": "18:30:00",
    "18:30": "18:30:00",
    "18h30": "18:30:00",
    "07:15": "07:15:00",
    "1930": "19:30:00",
    "12 am": "00:00:00",
    "12:30": "12:30:00",
    "quarter of 5 pm": "16:45:00",
    "noon": "12:00:00",
    "midnight": "00:00:00",
    "half past 6 in the evening": "18:30:00",
    "quarter to 5 pm": "16:45:00",
    "quarter to 12 in the morning": ask("23:45:00", "11:45:00"),
    "quarter to 1 pm": "12:45:00",
    "ten to five in the afternoon": "16:50:00",
    "twenty past nine at night": "21:20:00",
    "six thirty am": "06:30:00",
    "seven oh five pm": "19:05:00",
    "8 o'clock tonight": "20:00:00",
    "2 at night": "02:00:00",
    "15:00 UTC": "10:00:00",
    "7 pm, no, 8": "20:00:00",
    "7": ask("07:00:00", "19:00:00"),
    "7:30": ask("07:30:00", "19:30:00"),
    "7 or 8 pm": ask("19:00:00", "20:00:00"),
    "3 pm EST": ask(),
    "3 pm London time": ask(),
    "25:00": ask(),
}


@pytest.mark.parametrize(("said", "value"), DATES.items())
def test_a_date_reads_the_same_in_a_request_and_as_an_answer(said, value):
    assert read(f"Book me in for {said}, please", BOOKING) == {"day": value}
    assert read(said, BOOKING, asked="day") == {"day": value}


@pytest.mark.parametrize(("said", "value"), TIMES.items())
def test_a_time_reads_the_same_in_a_request_and_as_an_answer(said, value):
    assert read(f"Set it at {said}, please", ALARM) == {"at": value}
    assert read(said, ALARM, asked="at") == {"at": value}


def stay(first, last):
    return {"check_in": first, "check_out": last}


def leave(first, last):
    return {"start_date": first, "end_date": last}


def meeting(first, last):
    return {"starts_at": f"2026-12-{first}:00-05:00", "ends_at": f"2026-12-{last}:00-05:00"}


DAY = form(date=date)
CASES = [
    (
        EXPENSE,
        "I spent $42.50 on a taxi on 2026-12-09",
        {"amount": "42.50", "spent_on": "2026-12-09"},
    ),
    (EXPENSE, "taxi, March 3, 12 euros", {"amount": "12", "spent_on": "2026-03-03"}),
    (EXPENSE, "lunch on Friday", {"spent_on": "2026-12-11"}),
    (EXPENSE, "last Friday", {"spent_on": "2026-12-11"}),
    (EXPENSE, "last Monday", {"spent_on": ask("2026-12-07", "2026-12-14")}),
    (EXPENSE, "three days ago", {"spent_on": "2026-12-13"}),
    (DAY, "I paid on the 20th", {"date": "2026-11-20"}),
    (DAY, "I will pay on the 10th", {"date": "2027-01-10"}),
    (DAY, "June 20", {"date": ask("2026-06-20", "2027-06-20")}),
    (DAY, "I may sit in the sun on the 2nd floor, first class, 1/2 kg", {}),
    (DAY, "thanks, that's all for today", {}),
    (form(date_of_birth=date), "born 4 July 85", {"date_of_birth": "1985-07-04"}),
    (form(date_of_birth=date), "born on July 4", {"date_of_birth": ask()}),
    (BOOKING, "move it from Thursday to Friday", {"day": "2026-12-18"}),
    (BOOKING, "Thursday doesn't work, so Friday", {"day": "2026-12-18"}),
    (BOOKING, "I'm busy on Friday", {"day": ask("2026-12-18")}),
    (BOOKING, "it broke yesterday", {"day": ask("2026-12-15")}),
    (DAY, "I want to purchase seats for March 5", {"date": "2027-03-05"}),
    (BOOKING, "I can't do Thursday or Friday", {"day": ask()}),
    (
        form(old_date=date, new_date=date),
        "reschedule from Monday to Friday",
        {"old_date": "2026-12-21", "new_date": "2026-12-18"},
    ),
    (
        form(days=list[date]),
        "book March 3, 4 and 9",
        {"days": ["2027-03-03", "2027-03-04", "2027-03-09"]},
    ),
    (
        form(invoice_date=date, due_date=date),
        "due 2027-01-09, invoiced 2026-12-10",
        {"invoice_date": "2026-12-10", "due_date": "2027-01-09"},
    ),
    (STAY, "March 3rd to 7th", stay("2027-03-03", "2027-03-07")),
    (STAY, "March 3-7", stay("2027-03-03", "2027-03-07")),
    (STAY, "3\u20137 March 2028", stay("2028-03-03", "2028-03-07")),
    (STAY, "between the 20th and the 23rd", stay("2026-12-20", "2026-12-23")),
    (STAY, "from the 17th to next Monday", stay("2026-12-17", "2026-12-21")),
    (STAY, "Dec 28 - Jan 3", stay("2026-12-28", "2027-01-03")),
    (STAY, "December 28 to January 3, 2028", stay("2027-12-28", "2028-01-03")),
    (STAY, "the 28th to the 3rd", stay("2026-12-28", "2027-01-03")),
    (STAY, "Monday to Thursday", stay("2026-12-21", "2026-12-24")),
    (STAY, "check in on the 3rd, leave on the 7th", stay("2027-01-03", "2027-01-07")),
    (STAY, "leaving March 7, arriving March 3", stay("2027-03-03", "2027-03-07")),
    (STAY, "for 3 nights from Friday", {"check_in": "2026-12-18"}),
    (STAY, "until Friday", {"check_out": "2026-12-18"}),
    (STAY, "change the check-in from the 20th to the 22nd", {"check_in": "2026-12-22"}),
    (STAY, "move my stay from the 20th to the 22nd", stay(ask("2026-12-20"), ask("2026-12-22"))),
    (LEAVE, "I need leave from Jan 4 through Jan 8", leave("2027-01-04", "2027-01-08")),
    (LEAVE, "I was off sick from Dec 7 to Dec 9", leave("2026-12-07", "2026-12-09")),
    (FLIGHT, "from Boston to Denver on Friday", {"departure_date": "2026-12-18"}),
    (
        FLIGHT,
        "back on the 27th, flying out the 20th",
        {"departure_date": "2026-12-20", "return_date": "2026-12-27"},
    ),
    (FLIGHT, "a return flight on Friday", {"departure_date": "2026-12-18"}),
    (
        TABLE,
        "a table for 2 tomorrow at 7pm",
        {"party_size": 2, "day": "2026-12-17", "at": "19:00:00"},
    ),
    (
        TABLE,
        "dinner for 4 at 7 on Dec 19",
        {"party_size": 4, "day": "2026-12-19", "at": "19:00:00"},
    ),
    (TABLE, "7pm tomorrow, no, 8", {"day": "2026-12-17", "at": "20:00:00"}),
    (FLIGHT, "the return flight leaves on the 27th of the month", {"return_date": "2026-12-27"}),
    (FLIGHT, "2 one-way tickets, cheap ones", {"passengers": 2}),
    (LEAVE, "a report from March 1 to March 31", leave("2026-03-01", "2026-03-31")),
    (LEAVE, "between Dec 1 and Dec 10", leave("2026-12-01", "2026-12-10")),
    (form(new_time=time), "change it from 7am to 8am", {"new_time": "08:00:00"}),
    (TABLE, "for 2, 7pm", {"party_size": 2, "at": "19:00:00"}),
    (TABLE, "for 2 tonight", {"party_size": 2, "day": "2026-12-16"}),
    (ALARM, "an alarm for 7", {"at": ask("07:00:00", "19:00:00")}),
    (ALARM, "good morning, I am at 25 Broadway with 2 kids", {}),
    (REMINDER, "tomorrow at 9am", {"remind_at": "2026-12-17T09:00:00-05:00"}),
    (REMINDER, "in an hour and a half", {"remind_at": "2026-12-16T11:30:00-05:00"}),
    (REMINDER, "2027-07-01T09:30:00Z", {"remind_at": "2027-07-01T09:30:00+00:00"}),
    (REMINDER, "2027-07-01 09:30", {"remind_at": "2027-07-01T09:30:00-04:00"}),
    (REMINDER, "at 3pm", {"remind_at": ask("2026-12-16T15:00:00-05:00")}),
    (REMINDER, "tomorrow", {"remind_at": ask()}),
    (REMINDER, "March 14 2027 at 2:30 am", {"remind_at": ask()}),
    (
        REMINDER,
        "Nov 7 2027 at 1:30 am",
        {"remind_at": ask("2027-11-07T01:30:00-04:00", "2027-11-07T01:30:00-05:00")},
    ),
    (MEETING, "tomorrow from 2 to 4pm", meeting("17T14:00", "17T16:00")),
    (MEETING, "Friday 9am-5", meeting("18T09:00", "18T17:00")),
    (MEETING, "Friday 10pm to 2am", meeting("18T22:00", "19T02:00")),
    (MEETING, "Thursday at 2pm to Friday at 4pm", meeting("17T14:00", "18T16:00")),
    (form(start=time, end=time), "11:00 - 13:30", {"start": "11:00:00", "end": "13:30:00"}),
]


@pytest.mark.parametrize(("fields", "said", "values"), CASES, ids=[case[1] for case in CASES])
def test_a_date_goes_to_its_field_and_lies_the_way_that_its_words_point(fields, said, values):
    assert read(said, fields) == values


@pytest.mark.parametrize(
    ("said", "locale", "value"),
    [
        ("03/04/2027", "en-US", "2027-03-04"),
        ("03/04/2027", "en-GB", "2027-04-03"),
        ("03/04/2027", "en", ask("2027-03-04", "2027-04-03")),
        ("am 3. März 2027", "de", "2027-03-03"),
        ("el 3 de marzo de 2027", "es-MX", "2027-03-03"),
    ],
)
def test_a_locale_gives_the_order_of_a_date_and_its_months(said, locale, value):
    assert read(said, BOOKING, locale=locale) == {"day": value}


def test_tomorrow_is_the_writers():
    there = datetime(2026, 12, 16, 20, tzinfo=NOW.tzinfo).astimezone(ZoneInfo("Asia/Tokyo"))
    assert read("tomorrow 9am", REMINDER, now=there) == {"remind_at": "2026-12-18T09:00:00+09:00"}


def test_the_topic_tells_which_way_an_answer_points():
    assert read("Monday", DAY, asked="date") == {"date": ask("2026-12-14", "2026-12-21")}
    assert read("Monday", DAY, asked="date", topic="I spent $9") == {"date": "2026-12-14"}
    assert read("Monday", DAY, asked="date", topic="book_table") == {"date": "2026-12-21"}


def test_an_answer_may_state_other_fields():
    values = read("the 22nd, for two people", STAY, asked="check_out")
    assert values == {"check_out": "2026-12-22", "adults": 2}


@pytest.mark.parametrize(
    ("fields", "first", "answer", "value"),
    [
        (ALARM, "at 7", "pm", "19:00:00"),
        (ALARM, "at 7", "am", "07:00:00"),
        (ALARM, "at 7", "in the evening", "19:00:00"),
        (ALARM, "at 7", "make it 8pm", "20:00:00"),
        (BOOKING, "03/04/2027", "the April one", "2027-04-03"),
        (BOOKING, "next Friday", "the 25th", "2026-12-25"),
        (BOOKING, "after Friday", "yes", "2026-12-18"),
        (BOOKING, "03/04/2027", "not April", None),
        (REMINDER, "not tomorrow", "7pm", ask("2026-12-16T19:00:00-05:00")),
        (REMINDER, "tomorrow", "7pm", "2026-12-17T19:00:00-05:00"),
        (REMINDER, "at 3pm", "Friday", "2026-12-18T15:00:00-05:00"),
        (REMINDER, "tomorrow at 7", "8pm", "2026-12-17T20:00:00-05:00"),
        (
            REMINDER,
            "tomorrow",
            "at 7",
            ask("2026-12-17T07:00:00-05:00", "2026-12-17T19:00:00-05:00"),
        ),
    ],
)
def test_an_answer_completes_what_was_left_open(fields, first, answer, value):
    [(name, earlier)] = read_request(first, fields, Setting(NOW)).items()
    assert read(answer, fields, asked=name, earlier=earlier).get(name) == value
