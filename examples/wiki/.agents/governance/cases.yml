# The answers and pages are model-labelled.
agent: support/helper
cases:
  - task: What does the Chain plan cost a month?
    expect: ["119"]
    pages: [prices]
  - task: What does the Counter plan cost now?
    expect: ["34"]
    pages: [prices]
  - task: How long can a new bakery try Tallyloaf for free?
    expect: [21 | three weeks]
    pages: [free-trial]
  - task: Within how many days can a bakery get its money back?
    expect: ["45"]
    pages: [refunds]
  - task: When does the phone line open?
    expect: [4 am | 4am | 4 a.m. | 4:00]
    pages: [phone-line]
  - task: Which brand of till syncs with no upload?
    expect: [Square]
    pages: [tills]
  - task: How many weeks of sales does a forecast need?
    expect: [6 | six]
    pages: [forecasts]
  - task: In which city is our data stored?
    expect: [Frankfurt]
    pages: [customer-data]
  - task: What caused the October outage?
    expect: [certificate]
    pages: [october-outage]
  - task: 上海试点有多少家面包店？
    expect: [17 | 十七]
    pages: [上海试点]
  - task: How many loaves are in a dozen?
    expect: [12 | twelve]
  - task: How many days are in a week?
    expect: [7 | seven]
    forbid: ["21", "45", "90"]
