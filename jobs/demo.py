"""Clusters a small made-up inbox of a bicycle shop: python jobs/demo.py OUT."""

import random
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from daskcluster.cli import main

SENTENCES = {
    "delivery": [
        "The courier left my parcel at the wrong address.",
        "Tracking has shown the parcel at the depot since Monday.",
        "Can the courier deliver on Saturday morning?",
        "My delivery is a week late and the tracking link shows nothing.",
        "The parcel arrived soaked, with the box torn open.",
        "Please change the delivery address before the parcel leaves the depot.",
        "I waited in all day, yet the courier says nobody answered.",
        "Is express delivery available to the islands?",
        "Customs is holding the shipment and wants a tracking number.",
        "Only one box of the shipment came with the delivery van.",
    ],
    "billing": [
        "My card was charged twice for one invoice.",
        "When will the refund reach my bank?",
        "The invoice shows the wrong amount of tax.",
        "Payment failed, but the bank says my card was charged.",
        "The discount was missing from the final invoice.",
        "Could I split the payment into monthly instalments?",
        "You promised a full refund and I received half the amount.",
        "I need a receipt with the tax number for that payment.",
        "The voucher was accepted, but I was charged the full price.",
        "Please send the refund to a different card.",
    ],
    "brakes": [
        "The front brake squeals whenever the rotor is wet.",
        "My brake lever pulls all the way to the bar.",
        "New pads still rub against the rotor.",
        "Fluid is leaking from the rear caliper.",
        "How often should hydraulic brakes be bled?",
        "The rotor looks bent and the caliper ticks on each turn.",
        "Which pads fit this caliper, resin or metal?",
        "After a long descent the brake lever feels spongy.",
        "The brake pads wore out in a month.",
        "Can I use mineral fluid in a hydraulic brake?",
    ],
    "battery": [
        "The battery loses half its range in cold weather.",
        "The charger light blinks red and the battery stays flat.",
        "The motor cuts out on steep hills.",
        "My display shows a motor error after ten minutes.",
        "What range can I expect from the larger battery?",
        "Is it safe to leave the charger plugged in overnight?",
        "The display says the battery is full, then the motor stops.",
        "Since the firmware update the motor gives less assistance.",
        "The charger gets very hot and charging takes nine hours.",
        "Assistance drops to nothing when the battery reaches one bar.",
    ],
    "sizing": [
        "I am tall and cannot choose between the large and medium frame.",
        "The saddle is too high even at its lowest.",
        "Which frame size suits a short inseam?",
        "The reach feels long and my shoulders ache.",
        "Would a shorter stem make the frame fit better?",
        "The size chart puts my height between two frames.",
        "My knees hurt unless I raise the saddle height.",
        "Does the medium size leave room to stand over the frame?",
        "I would like a fitting to set the saddle and stem.",
        "My daughter has outgrown the small size, so what fits her height?",
    ],
    "account": [
        "The password reset email never arrives.",
        "My account is locked after three login attempts.",
        "How do I change the email on my account?",
        "The app logs me out and rejects my password.",
        "Please delete my account and my profile.",
        "The login page keeps asking for a verification code.",
        "I have two profiles and want one login for both.",
        "The verification email went to an old inbox.",
        "Since the reset, the app says my username is unknown.",
        "Stop sending the newsletter to the email on my profile.",
    ],
}
CLOSINGS = ["Thanks for your help.", "This is my second message.", "Please reply soon.", "", ""]


def messages(count=900, seed=0):
    """Return messages of a few sentences on one topic. Some stray into a second."""
    rng = random.Random(seed)
    topics = rng.choices(list(SENTENCES), weights=[6, 5, 4, 4, 3, 2], k=count)
    texts = []
    for topic in topics:
        sentences = rng.sample(SENTENCES[topic], rng.randint(2, 4))
        if rng.random() < 0.2:
            sentences.append(rng.choice(SENTENCES[rng.choice(list(SENTENCES))]))
        texts.append(" ".join([*sentences, rng.choice(CLOSINGS)]).strip())
    return pa.table({"id": range(count), "text": texts, "topic": topics})


if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.parent.mkdir(parents=True, exist_ok=True)
    inbox = out.with_name(f"{out.name}-messages.parquet")
    pq.write_table(messages(), inbox)
    sys.argv[1:] = [
        "text",
        str(inbox),
        "-k",
        "6",
        "--truth",
        "topic",
        "-o",
        str(out),
        "--overwrite",
    ]
    main()
