"""Short documents, and the values to extract from them. Both are model-written and model-labelled."""

import datetime
from typing import Literal

from pydantic import BaseModel, Field


class Person(BaseModel):
    nickname: str | None = Field(None, description="string, or null if there is none")
    name: str = Field(description="string, the full name")
    age: int = Field(ge=0, le=130, description="integer")


class Appointment(BaseModel):
    room: str | None = Field(None, description="string, or null if none is named")
    guest: str = Field(description="string, the name of the visitor")
    start: datetime.datetime = Field(description="date and time in ISO 8601")


class Measurement(BaseModel):
    substance: str = Field(description="string")
    amount: float = Field(ge=0, description="number")
    unit: Literal["kg", "g", "mg", "µg", "mol", "L"] = Field(description="kg, g, mg, µg, mol or L")


class Invoice(BaseModel):
    number: str = Field(pattern=r"^[A-Z]+-\d+$", description="string, the invoice number")
    due: datetime.date | None = Field(None, description="date as YYYY-MM-DD, or null if none is given")
    total: float = Field(gt=0, multiple_of=0.01, description="number")
    currency: Literal["EUR", "USD", "GBP"] = Field(description="EUR, USD or GBP")


class Trip(BaseModel):
    origin: str = Field(description="string, a city")
    destination: str = Field(description="string, a city")
    departure: datetime.time = Field(description="time on the 24-hour clock")
    platform: int | None = Field(None, ge=1, description="integer, or null if none is named")


class Review(BaseModel):
    author: str | None = Field(None, description="string, or null if unsigned")
    stars: int = Field(ge=1, le=5, description="integer from 1 to 5")
    tags: list[str] = Field(description="list of strings, without the # sign")


# By type: each document, followed by the value of each field in order.
DOCUMENTS = {
    Person: [
        ("Margaret Okafor, known to everyone as Peggy, turned 71 on Sunday.", "Peggy", "Margaret Okafor", 71),
        ("The winner was Tomás Ibáñez, a 19-year-old student.", None, "Tomás Ibáñez", 19),
        ("William Hart (44) goes by the nickname Ace.", "Ace", "William Hart", 44),
        ("Name: Søren Møller. Age: 38.", None, "Søren Møller", 38),
        ("At 102, Edith Crane is our oldest member. We call her Edie.", "Edie", "Edith Crane", 102),
        ("Priya Nair is 27 and works nights at the clinic.", None, "Priya Nair", 27),
        ('Robert "Bobcat" Lindqvist, aged 56, retires in June.', "Bobcat", "Robert Lindqvist", 56),
        ("Little Zoë Brandt is 4 years old; her nickname is Bean.", "Bean", "Zoë Brandt", 4),
        ("Our new goalkeeper, Kenji Mori, is twenty-three.", None, "Kenji Mori", 23),
        ("Friends call him Doc. Samuel Adeyemi is 63.", "Doc", "Samuel Adeyemi", 63),
    ],
    Appointment: [
        ("Lena Fischer comes on 4 May 2025 at 14:30.", None, "Lena Fischer", "2025-05-04T14:30"),
        ("Omar Said visits on 2026-01-15 at 09:00, room B12.", "B12", "Omar Said", "2026-01-15T09:00"),
        ("On March 3, 2025 at 4 pm we expect Ana Costa.", None, "Ana Costa", "2025-03-03T16:00"),
        ("Room 204 is booked for Ivo Petrov, 2025-11-20 08:15.", "204", "Ivo Petrov", "2025-11-20T08:15"),
        ("Visitor: Mei Lin. Date: 29 February 2028. Time: 10:45.", None, "Mei Lin", "2028-02-29T10:45"),
        ("Meet Jon Berg at noon on July 9, 2025 in room A1.", "A1", "Jon Berg", "2025-07-09T12:00"),
        ("Chloé Roux arrives 2025-12-01 at 18:05.", None, "Chloé Roux", "2025-12-01T18:05"),
        ("Interview with Sam Reid: October 31, 2025, 11:30 am.", None, "Sam Reid", "2025-10-31T11:30"),
        ("Nia Cole, room C7, 12 August 2026, 13:00.", "C7", "Nia Cole", "2026-08-12T13:00"),
        ("Raj Patel will be here at 07:20 on 2025-06-18.", None, "Raj Patel", "2025-06-18T07:20"),
    ],
    Measurement: [
        ("The sample held 1e-05 g of lead.", "lead", 1e-05, "g"),
        ("Add 2.5 L of water and stir.", "water", 2.5, "L"),
        ("Each tablet has 75 µg of iodine.", "iodine", 75, "µg"),
        ("We recovered 3.2e-4 mol of ethanol.", "ethanol", 3.2e-4, "mol"),
        ("The ship carried 4e6 kg of wheat.", "wheat", 4e6, "kg"),
        ("Caffeine content: 95 mg.", "caffeine", 95, "mg"),
        ("Only 0.004 g of gold was found.", "gold", 0.004, "g"),
        ("The filter caught 6.1E-7 kg of soot.", "soot", 6.1e-7, "kg"),
        ("Weigh out 1,250 g of flour.", "flour", 1250, "g"),
        ("The tank lost 12e3 L of diesel.", "diesel", 12e3, "L"),
    ],
    Invoice: [
        ("Invoice INV-2041 for $318.40 is due on 29 January 2026.", "INV-2041", "2026-01-29", 318.4, "USD"),
        ("Please pay 75 euros for invoice RE-88.", "RE-88", None, 75, "EUR"),
        ("Total: £1,204.99. Invoice AB-7. Due 2025-09-30.", "AB-7", "2025-09-30", 1204.99, "GBP"),
        ("Invoice no. X-100 comes to 9.05 USD.", "X-100", None, 9.05, "USD"),
        ("By March 1, 2026 please settle F-5512 (640.00 EUR).", "F-5512", "2026-03-01", 640, "EUR"),
        ("Reminder: invoice KL-31, 18,000 GBP, due 15 April 2025.", "KL-31", "2025-04-15", 18000, "GBP"),
        ("We billed you $0.99 on invoice APP-9.", "APP-9", None, 0.99, "USD"),
        ("Invoice ZT-404, due 2025-12-24, amount €52.10.", "ZT-404", "2025-12-24", 52.1, "EUR"),
        ("The amount of invoice Q-12 is 2500 dollars.", "Q-12", None, 2500, "USD"),
        ("Due date: July 4, 2026. Invoice: US-1776. Sum: $76.50.", "US-1776", "2026-07-04", 76.5, "USD"),
    ],
    Trip: [
        ("The 08:42 from Zürich to Genève leaves from platform 7.", "Zürich", "Genève", "08:42", 7),
        ("Our bus leaves Leeds for York at 17:15.", "Leeds", "York", "17:15", None),
        ("To Malmö from Göteborg: 06:05, platform 12.", "Göteborg", "Malmö", "06:05", 12),
        ("We fly from São Paulo to Lima at 23:50.", "São Paulo", "Lima", "23:50", None),
        ("Platform 3: the 14:00 service from Rome to Naples.", "Rome", "Naples", "14:00", 3),
        ("The ferry from Dover to Calais sails at 9:30 am.", "Dover", "Calais", "09:30", None),
        ("Kraków to Gdańsk, departing 11:11 from platform 2.", "Kraków", "Gdańsk", "11:11", 2),
        ("At 7 pm the coach sets off from Boston for Albany.", "Boston", "Albany", "19:00", None),
        ("Night train München to Wien, 22:35, platform 21.", "München", "Wien", "22:35", 21),
        ("Departure from Osaka at 12:20, bound for Tokyo.", "Osaka", "Tokyo", "12:20", None),
    ],
    Review: [
        ("Five stars! #fast #friendly - Maria", "Maria", 5, ["fast", "friendly"]),
        ("2/5. Arrived broken. #damaged", None, 2, ["damaged"]),
        ("Rated 4 stars by Dev. #value #sturdy #heavy", "Dev", 4, ["value", "sturdy", "heavy"]),
        ("One star. Never again. #late #rude", None, 1, ["late", "rude"]),
        ("Lovely #café, good #crêpes. 5 of 5. Signed, Anaïs", "Anaïs", 5, ["café", "crêpes"]),
        ("It is fine, 3 stars. #average", None, 3, ["average"]),
        ("Tom writes: 4/5, #quiet and #clean.", "Tom", 4, ["quiet", "clean"]),
        ("#noisy #small. I give it 2 stars. (Ken)", "Ken", 2, ["noisy", "small"]),
        ("Rating: 5. #perfect", None, 5, ["perfect"]),
        ("Review by Ola: three stars, #slow but #cheap.", "Ola", 3, ["slow", "cheap"]),
    ],
}
