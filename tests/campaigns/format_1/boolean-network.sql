PRAGMA application_id = 1297040213;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE events (number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL,
                     experiment TEXT NOT NULL, outcome TEXT, id TEXT, refers_to INTEGER);
INSERT INTO "events" VALUES(1,'2027-01-04T16:22:27+00:00','result','A -> B','activating','first',NULL);
INSERT INTO "events" VALUES(2,'2027-01-04T16:22:27+00:00','result','C -> A','activating',NULL,NULL);
INSERT INTO "events" VALUES(3,'2027-01-04T16:22:27+00:00','undo','C -> A',NULL,NULL,2);
INSERT INTO "events" VALUES(4,'2027-01-04T16:22:28+00:00','result','stain','1',NULL,4);
INSERT INTO "events" VALUES(5,'2027-01-04T16:22:28+00:00','result','A -> D','suppressing',NULL,4);
INSERT INTO "events" VALUES(6,'2027-01-04T16:22:28+00:00','rule-out','D -> A',NULL,NULL,NULL);
CREATE TABLE files (name TEXT NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL,
                    PRIMARY KEY (name, part));
INSERT INTO "files" VALUES('files/loop.csv',0,X'736F757263652C7461726765742C7369676E0A412C422C2B0A422C432C2B0A432C412C2D0A432C442C2B0A442C422C2D0A412C442C2B0A442C412C2B0A');
CREATE TABLE study (contents TEXT NOT NULL);
INSERT INTO "study" VALUES('{"model": {"kind": "boolean-network", "network": {"$file": "files/loop.csv"}, "undesirable": "C", "uncertain": [{"edge": "A -> B"}, {"edge": "C -> A"}, {"edge": "D -> B"}, {"edge": "A -> D"}, {"edge": "D -> A"}, {"edge": "B -> C"}], "experiments": [{"name": "stain", "marker": "D", "cells": 2}]}, "design": {"policy": "dp", "horizon": 5}, "title": "study"}');
COMMIT;
